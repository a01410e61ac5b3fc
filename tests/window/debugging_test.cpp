// The debugger, worked by keyboard alone.

#include <QApplication>
#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QSpinBox>
#include <QStatusBar>
#include <QTreeWidget>

#include "tests/window/driver.h"
#include "views/theme/widgets.h"
#include "views/values/heat_map.h"
#include "views/values/value_colors.h"

namespace graphstep {
namespace {

const char* const blocks_model = R"(
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.act, self.floor = nn.Linear(6, 6), nn.Tanh(), torch.full((6,), 2.0)
    def forward(self, x):
        y = self.act(self.fc(x))
        y = (y + self.floor).log()
        return x + y
def make():
    torch.manual_seed(0)
    return nn.Sequential(Block(), Block(), Block()).eval(), (torch.randn(4, 6),)
def with_nan():
    model, args = make()
    model[1].floor[4] = -2
    return model, args
def with_wrong_layer():
    model, args = make()
    model[1].fc.bias.data[3] += 0.25
    return model, args
)";

class Debugging : public WindowTest {
protected:
    void type(const QString& text) {
        QWidget* modal = QApplication::activeModalWidget();
        QTest::keyClicks((modal != nullptr ? modal : &window)->focusWidget(), text);
    }
    void key(Qt::Key key) { QTest::keyClick(window.focusWidget(), key); }
    void go_to(const QString& place) {
        press(Qt::CTRL | Qt::Key_G);
        type(place + "\r");
    }
    void expect_text(const QString& label, const QString& part) {
        ASSERT_TRUE(QTest::qWaitFor([&] { return qt(text_of(label)).contains(part); }, 60'000))
            << text_of(label) << "\nlacks: " << part.toStdString();
    }
    void wait_for_values() {
        wait_until([&] { return session.inspection().values().has_value(); });
    }
    void what_if(const QString& value) {
        wait_for_values();
        press(Qt::CTRL | Qt::Key_T);
        type(value + "\r");
        wait_until([] { return QApplication::activeModalWidget() == nullptr; });
    }
    std::string title() { return text_of("inspector_title"); }
};

TEST_F(Debugging, FindsAPlantedNan) {
    write_model(blocks_model);
    capture("model.py:with_nan");
    go_to("op 0");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_N);
    expect_text("stop_report",
                "(log in 1): its result holds 4 NaNs, the first at [0, 4]. Its operands hold none");
    expect_text("figure_NaN", "4");
    press(Qt::CTRL | Qt::Key_J);
    expect_text("inspector_element", "[0, 4] = nan");
    press(Qt::ALT | Qt::Key_2);
    wait_until([&] {
        const QImage picture = find<HeatMap>("inspector_map").grab().toImage();
        return picture.pixelColor(picture.width() / 2 + 96, picture.height() / 2 + 20) == colors().nan;
    });

    press(Qt::Key_BracketLeft);
    EXPECT_TRUE(title().ends_with("add in 1"));
    press(Qt::ALT | Qt::Key_Down);
    press(Qt::ALT | Qt::Key_Down);
    wait_for_values();
    press(Qt::CTRL | Qt::Key_J);
    expect_text("figure_min", "-2");
    press(Qt::ALT | Qt::Key_1);
    for (int row = 0; row < 4; ++row) {
        key(Qt::Key_Down);
    }
    expect_text("inspector_element", "[4] = -2");
    what_if("2");
    expect_text("inspector_moment", "What-if");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_N);
    expect_text("stop_report", "No op gives a NaN");
    go_to("op 17");
    EXPECT_EQ(cell(3, 5).toFloat(),
              ask_pytorch("model, args = make(); print(model(*args)[3, 5].item())")[0].toFloat());
    press(QKeySequence::Undo);
    expect_text("inspector_moment", "Replayed values");
    EXPECT_EQ(cell(3, 5), "nan");
}

TEST_F(Debugging, FindsAPlantedWrongLayer) {
    write_model(blocks_model);
    const QStringList expected = ask_pytorch(
        "good, (x,) = make(); bad, _ = with_wrong_layer(); x = good[0](x); a, b = good[1].fc(x), "
        "bad[1].fc(x)\n"
        "row = (b.double() - a.double())[:, 3].argmax().item(); print(row, a[row, 3].item(), b[row, "
        "3].item())");
    capture();
    press(QKeySequence::Save);
    choose_file("good.gstep");
    capture("model.py:with_wrong_layer");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_M);
    expect_text("stop_report",
                "No op differs from the reference beyond the tolerance on the inputs of the capture and its "
                "retraces.");

    press(Qt::CTRL | Qt::SHIFT | Qt::Key_O);
    choose_file("good.gstep");
    wait_until([&] { return find<QComboBox>("reference_choice").currentText() == "good.gstep"; });
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_M);
    expect_text("stop_report", "(1.fc.bias)");
    EXPECT_TRUE(title().ends_with("addmm in 1.fc"));
    expect_text("compare_verdict", "4 of 24 elements differ");
    expect_text("replay_element", "[" + expected[0] + ", 3] = ");
    session.inspection().set_element(0);
    press(Qt::CTRL | Qt::Key_J);
    for (const auto& [pane, value] :
         {std::pair("reference_element", expected[1]), std::pair("replay_element", expected[2])}) {
        expect_text(pane, "[" + expected[0] + ", 3] = ");
        EXPECT_EQ(qt(text_of(pane)).section(' ', -1).toFloat(), value.toFloat());
    }
    press(Qt::SHIFT | Qt::Key_F10);
    expect_text("compare_verdict", "Equal in 36 elements");
    press(Qt::CTRL | Qt::Key_F9);
    type("module Block if error > 1e-3\r");
    go_to("op 0");
    press(Qt::Key_F5);
    expect_text("stop_report", "differs from the reference");
    EXPECT_EQ(title(), "1");
}

TEST_F(Debugging, FollowsAnElementsHistoryAndAWatch) {
    write_model(R"(
def make():
    cache = torch.zeros(3, 4)
    def step(x):
        cache[1].add_(x)
        cache[0].fill_(9)
        cache.t()[2].mul_(10)
        return cache.sum()
    return step, (torch.tensor([1.0, 2, 3, 4]),)
def inputs(n):
    return make()[1]
)");
    capture("model.py:make", "model.py:inputs");
    go_to("sum");
    press(Qt::ALT | Qt::Key_Down);
    press(Qt::CTRL | Qt::Key_L);
    type("1, 2");
    expect_text("inspector_element", "[1, 2] = 3330");
    press(Qt::CTRL | Qt::Key_P);
    press(Qt::CTRL | Qt::Key_PageDown);
    auto& watches = find<QTreeWidget>("watches");
    wait_until([&] {
        return watches.topLevelItem(0)->childCount() == 2 &&
               watches.topLevelItem(0)->child(1)->text(1) == "33330";
    });
    EXPECT_EQ(watches.topLevelItem(0)->child(0)->text(1), "3330");
    go_to("fill_");
    wait_until([&] { return watches.topLevelItem(0)->text(1) == "3333, from op 1"; });

    go_to("sum");
    press(Qt::ALT | Qt::Key_Down);
    press(Qt::CTRL | Qt::Key_H);
    expect_text("history_title", "began as 330; 4 writes");
    auto& history = find<QTreeWidget>("history");
    QStringList writes;
    for (int row = 0; row < history.topLevelItemCount(); ++row) {
        writes.append(history.topLevelItem(row)->text(1) + ">" + history.topLevelItem(row)->text(2));
    }
    EXPECT_EQ(writes.join(' ').toStdString(), "330>333 333>3330 3330>3333 3333>33330");
    key(Qt::Key_Up);
    EXPECT_EQ(title(), "Op 1: add_");
    expect_text("inspector_element", "[2] = 3333");
    key(Qt::Key_Up);
    EXPECT_EQ(title(), "Op 6: mul_");
    expect_text("inspector_element", "[1] = 3330");
}

TEST_F(Debugging, StepsByModuleAndStopsAtBreakpoints) {
    write_model(blocks_model);
    capture();
    const auto after = [&](const QKeySequence& keys) {
        press(keys);
        return title();
    };
    EXPECT_EQ(after(Qt::Key_F6), "1");
    EXPECT_EQ(after(Qt::Key_F11), "1.fc");
    EXPECT_EQ(after(Qt::Key_F6), "1.act");
    press(Qt::Key_F9);
    EXPECT_EQ(after(Qt::SHIFT | Qt::Key_F11), "1");
    EXPECT_EQ(after(Qt::SHIFT | Qt::Key_F6), "0");
    EXPECT_EQ(after(Qt::Key_F5), "1.act");
    EXPECT_EQ(after(Qt::Key_F10), "Op 9: add in 1");

    find<QPlainTextEdit>("source").setFocus();
    key(Qt::Key_Down);
    EXPECT_EQ(after(Qt::CTRL | Qt::Key_F10), "Op 11: add in 1");
    press(Qt::Key_F9);
    EXPECT_EQ(after(Qt::Key_F5), "Op 17: add in 2");
    EXPECT_EQ(after(Qt::SHIFT | Qt::Key_F5), "Op 11: add in 1");
    EXPECT_EQ(after(Qt::SHIFT | Qt::Key_F5), "1.act");
    EXPECT_EQ(after(Qt::Key_BracketRight), "Op 9: add in 1");

    press(Qt::CTRL | Qt::Key_F9);
    type("tanh if abs > lots\r");
    expect_text("breakpoint_problem", "not 'lots'");
    EXPECT_EQ(find<QTreeWidget>("breakpoints").topLevelItemCount(), 2);
    wait_for_new_capture([&] { press(Qt::CTRL | Qt::Key_R); });
    session.select_op(0);
    EXPECT_EQ(after(Qt::Key_F5), "Op 5: add in 0") << "breakpoints outlast a new capture";

    // With no engine, places still stop it, and the inspector says what is missing.
    session.engine().settings.python = "/nonexistent/python";
    session.engine().restart();
    EXPECT_EQ(after(Qt::Key_F5), "1.act");
    expect_text("inspector_message", "needs a Python with PyTorch");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_N);
    expect_text("stop_report", "The search has no answer");
}

TEST_F(Debugging, BadInputKeepsThePositionAndAThrowingOpStopsTheReplay) {
    write_model(R"(
def make():
    table = nn.Embedding(5, 2)
    def step(ids):
        loss = table(ids + 1).sin().sum()
        loss.backward()
        return loss.detach()
    return step, (torch.tensor([0, 3]),)
)");
    ask_pytorch("import numpy; numpy.save('floats.npy', [0.5, 1]); numpy.save('far.npy', [0, 70])");
    capture();
    go_to("cos");
    expect_text("tensor_links", "at model.py:6");
    press(Qt::CTRL | Qt::Key_B);
    EXPECT_EQ(title(), "Op 2: sin");
    const QString value = cell(1, 1);

    press(Qt::CTRL | Qt::Key_L);
    type("0, 1, 2");
    expect_text("slice_problem", "3 indices, but the tensor has 2 axes");
    press(Qt::CTRL | Qt::Key_L);
    key(Qt::Key_Delete);
    press(Qt::CTRL | Qt::Key_I);
    choose_file("floats.npy");
    expect_text("replay_problem", "is float64[2], but the capture takes int64[2]");
    EXPECT_EQ(title(), "Op 2: sin");
    EXPECT_EQ(cell(1, 1), value);

    press(Qt::CTRL | Qt::SHIFT | Qt::Key_S);
    choose_file("sin.npy");
    EXPECT_EQ(ask_pytorch("import numpy; print(numpy.load('sin.npy')[1, 1])")[0].toFloat(), value.toFloat());

    press(Qt::CTRL | Qt::Key_I);
    choose_file("far.npy");
    expect_text("stop_report", "index out of range");
    EXPECT_NE(text_of("stop_report").find("indices=int64[2]"), std::string::npos);
    press(Qt::Key_F10);
    EXPECT_TRUE(title().starts_with("Op 1: embedding"));
    press(Qt::ALT | Qt::Key_Down);
    EXPECT_EQ(cell(1, 0), "71");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_X);
    choose_file("op.py");
    EXPECT_NE(read_file(folder.path() / "op.py").find("torch.ops.aten.embedding.default"), std::string::npos);
}

TEST_F(Debugging, ALongRunCanBeInterrupted) {
    write_model("\ndef make():\n    return torch.mm, (torch.ones(1000, 1000), torch.ones(1000, 1000))\n");
    capture();
    find<QSpinBox>("replays").setValue(most_replays);
    wait_until([&] { return session.playback().scenario().replays == most_replays; });
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_N);
    wait_until([&] { return window.statusBar()->currentMessage() == "Looking for NaN…"; });
    press(Qt::Key_Escape);
    expect_text("stop_report", "it was interrupted");
    press(Qt::ALT | Qt::Key_Down);
    EXPECT_EQ(cell(0, 0), "1");
}

}  // namespace
}  // namespace graphstep
