#include <QTreeView>

#include "core/base/installation.h"
#include "tests/window/driver.h"
#include "views/graph/graph_view.h"

namespace graphstep {
namespace {

class OnGpu : public WindowTest {
protected:
    void SetUp() override {
        session.engine().settings.python = window_program().replace_filename("virtual-gpu-python");
    }
};

TEST_F(OnGpu, KernelsAreSteppedBothWaysInTheTreeAndTheGraph) {
    write_model(R"(
@torch.library.custom_op("tests::add_then_double", mutates_args=())
def add_then_double(x: torch.Tensor) -> torch.Tensor:
    return (x + 1).mul_(2)
def make():
    return lambda x: add_then_double(x).view(1, 4).neg(), (torch.arange(4.0)[None],)
)");
    capture();
    ASSERT_TRUE(session.document()->capture.on_gpu());
    std::string seen;
    const auto look = [&] { seen += text_of("inspector_title") + " = " + cell(0, 3).toStdString() + "; "; };
    for (const QKeyCombination keys :
         {QKeyCombination(Qt::Key_F11), Qt::CTRL | Qt::Key_F11, Qt::CTRL | Qt::Key_F11,
          Qt::CTRL | Qt::SHIFT | Qt::Key_F11, Qt::CTRL | Qt::SHIFT | Qt::Key_F11}) {
        press(keys);
        look();
    }
    EXPECT_EQ(seen,
              "Node 0: add = 4; Node 1: mul_ = 8; Node 2: neg = -8; Node 1: mul_ = 8; Node 0: add = 4; ");
    EXPECT_EQ(text_of("inspector_moment"), "In the CUDA graph, after node 0; the op has not finished.");
    EXPECT_EQ(find<QTreeView>("op_tree").currentIndex().parent().data().toString(), "tests::add_then_double");

    auto& graph = find<GraphView>();
    wait_until([&] { return graph.is_laid_out(); });
    EXPECT_EQ(graph.marked_node(), session.node());
    const NodeId op = session.document()->graph.outline[graph.selected_box()].parent;
    EXPECT_EQ(graph.scene().layout.inside(op)->edges.size(), 3) << "in, between the two, and out";

    press(Qt::SHIFT | Qt::Key_F11);
    EXPECT_EQ(cell(0, 3), "8");
}

TEST_F(OnGpu, AFaultRestartsTheEngineAndStopsAtItsNode) {
    write_model(R"(
def make():
    table = torch.arange(10.0)
    return lambda ids: table.index_select(0, ids + 1).neg(), (torch.tensor([[1, 4]])[0],)
)");
    capture();
    const DocumentPtr document = session.document();
    bool accepted = false;
    session.playback().change(
        [&](Scenario& scenario) {
            scenario.edits.push_back({{.tensor = document->run().inputs[0].tensor}, "40"});
        },
        &window, [&](const QString& objection) { accepted = objection.isEmpty(); });
    wait_until([&] { return accepted; });
    session.select_op(2);
    wait_until([&] {
        return session.playback().failure() && session.engine().state() == ReplayEngine::State::ready;
    });

    EXPECT_EQ(session.document(), document);
    EXPECT_EQ(session.op(), 1);
    EXPECT_NE(text_of("stop_report").find("The fault is in node 1 (index_select"), std::string::npos)
        << text_of("stop_report");
    session.inspection().choose_tensor(tensor_ids(document->run().ops[0].results).front(), false);
    EXPECT_EQ(cell(0, 0), "41");
    session.inspection().choose(0);
    wait_until([&] { return !session.inspection().absence().isEmpty(); });
    EXPECT_EQ(session.engine().state(), ReplayEngine::State::ready) << "the fault is not run into again";
}

}  // namespace
}  // namespace graphstep
