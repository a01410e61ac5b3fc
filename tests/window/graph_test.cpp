#include <QComboBox>
#include <QLineEdit>
#include <QSpinBox>
#include <QTabWidget>

#include "tests/window/driver.h"
#include "views/graph/graph_view.h"

namespace graphstep {
namespace {

using Graph = WindowTest;

TEST_F(Graph, FoldsSearchesHighlightsAndFollowsACap) {
    write_model(R"(
class Fork(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.middle, self.right = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 8)
    def forward(self, x):
        return self.left(x) + self.middle(x) + self.right(x)
def make():
    return nn.Sequential(nn.Tanh(), *[Fork() for _ in range(50)], nn.Sigmoid()).eval(), (torch.randn(2, 8),)
)");
    capture();
    auto& graph = find<GraphView>();
    const auto settle = [&] { wait_until([&] { return graph.is_laid_out(); }); };
    const Outline& boxes = session.document()->graph.outline;
    const NodeId fold = boxes[Outline::root].children[1];
    EXPECT_EQ(boxes[fold].title + " " + boxes[fold].detail, "1 … 50 Fork ×50");

    QTest::keyClicks(&find<QLineEdit>("graph_search"), "37.mid\r");
    EXPECT_EQ(text_of("inspector_title"), "37.middle");
    settle();
    ASSERT_TRUE(QRectF(graph.rect()).contains(*graph.box_on_screen(session.node())));
    const NodeId middle = graph.selected_box();
    const IdList& siblings = boxes[boxes[middle].parent].children;
    find<QComboBox>("graph_highlight").setCurrentText("Descendants");
    std::string dimmed;
    for (const NodeId box : siblings) {
        dimmed += graph.scene().is_dimmed(box) ? boxes[box].title + " " : "";
    }
    EXPECT_EQ(dimmed, "left right ");
    const std::vector<GroupLayout::Edge>& edges = graph.scene().layout.inside(boxes[middle].parent)->edges;
    EXPECT_EQ(std::ranges::count_if(edges,
                                    [](const GroupLayout::Edge& edge) {
                                        return edge.stands_for.waits &&
                                               edge.stands_for.from != GroupEdge::border &&
                                               edge.stands_for.to != GroupEdge::border;
                                    }),
              2);

    session.navigator().step_out();
    const QRectF open = *graph.box_on_screen(session.node());
    QTest::keyClick(&graph, Qt::Key_Return);
    settle();
    const QRectF closed = *graph.box_on_screen(session.node());
    EXPECT_LT(closed.height(), open.height());
    EXPECT_NEAR(closed.top(), open.top(), 1) << "the view stays anchored";
    QTest::mouseClick(&graph, Qt::LeftButton, {}, {graph.width() - 20, graph.height() - 10});
    EXPECT_LT(graph.box_on_screen(session.node())->bottom(), 0) << "the minimap leads to the end";

    press(Qt::CTRL | Qt::SHIFT | Qt::Key_G);
    choose_file("graph.svg");
    EXPECT_NE(read_file(folder.path() / "graph.svg").find("Fork ×50"), std::string::npos);

    find<QTabWidget>("centre").setCurrentIndex(2);
    EXPECT_EQ(text_of("fact Schedule"), "252 tasks in 101 chains, on 3 streams with 200 waits");
    find<QSpinBox>("stream_cap").setValue(1);
    wait_until([&] { return session.tasks()->cap == 1; });
    EXPECT_EQ(text_of("fact Schedule"), "252 tasks in 101 chains, on 1 stream (capped from 3) with 0 waits");
}

}  // namespace
}  // namespace graphstep
