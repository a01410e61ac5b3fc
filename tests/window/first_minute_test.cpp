#include <QApplication>
#include <QComboBox>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QTextBrowser>
#include <QTreeView>

#include <ranges>

#include "tests/window/driver.h"
#include "views/address_map/address_map_view.h"
#include "views/graph/graph_view.h"
#include "views/run/launch.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_view.h"

namespace graphstep {
namespace {

using FirstMinute = WindowTest;

TEST_F(FirstMinute, ADroppedFileListsWhatCanBeCapturedAndPrintsWhileItLoads) {
    write_model(R"(
import os, time
class Config(dict): pass
class Net(nn.Module):
    """
def in_a_string(): pass
    """
    def forward(self, x): return x + 1
class Wider(Net): pass
def helper(x, y=(1, 2)): pass
def small(size=(2, 3), *more,
          name="a, b"): pass
print("loading the weights", flush=True)
while not os.path.exists("go"): time.sleep(0.01)
)");
    drop(window, path_of("model.py"));
    const QPointer dialog = QApplication::activeModalWidget();
    auto* definitions = dialog->findChild<QComboBox*>("definitions");
    QStringList listed;
    for (int index = 0; index < definitions->count(); ++index) {
        listed.append(definitions->itemText(index));
    }
    EXPECT_EQ(listed, (QStringList{"class Net", "class Wider", "small()"}));
    EXPECT_FALSE(dialog->findChild<QWidget*>("device")->isVisible());

    definitions->setCurrentIndex(1);
    Q_EMIT definitions->activated(1);
    dialog->findChild<QLineEdit*>("shapes")->setText("2x3");
    wait_for_new_capture([&] {
        QTest::keyClick(dialog->findChild<QLineEdit*>("shapes"), Qt::Key_Return);
        const auto* output = dialog->findChild<QPlainTextEdit*>("capture_output");
        wait_until(
            [&] { return output->isVisible() && output->toPlainText().contains("loading the weights"); });
        write_file(folder.path() / "go", "");
    });
    EXPECT_EQ(text_of("verdict"), "Replayable");

    // A text field does not keep a file for itself, and the dialog is as it was left.
    wait_for_new_capture([&] { drop(find<QLineEdit>("op_search"), sample_capture("branchy_cnn")); });
    window.opener().close_files();
    press(QKeySequence::New);
    EXPECT_EQ(QApplication::activeModalWidget()->findChild<QLineEdit*>("target")->text(), "model.py:Wider");
    EXPECT_EQ(QApplication::activeModalWidget()->findChild<QLineEdit*>("shapes")->text(), "2x3");
}

TEST_F(FirstMinute, ACommandIsTakenAsItWouldBeTyped) {
    std::filesystem::create_directories(folder.path() / "env");
    for (const char* name : {"env/python", "env/torchrun", "train.sh", "train.py"}) {
        write_file(folder.path() / name, "");
        std::filesystem::permissions(folder.path() / name, std::filesystem::perms::owner_all);
    }
    const auto launch = [&](const QString& typed) {
        return Launch{path_of("env/python"), path_of(""), typed};
    };
    for (const auto& [typed, command] : std::initializer_list<std::pair<QString, QStringList>>{
             {"train.py --x 'a b'", {path_of("env/python"), "train.py", "--x", "a b"}},
             {"A=1 B='2 3' python3 -u train.py", {path_of("env/python"), "-u", "train.py"}},
             {"-m package", {path_of("env/python"), "-m", "package"}},
             {"torchrun --nproc-per-node 2 train.py",
              {path_of("env/torchrun"), "--nproc-per-node", "2", "train.py"}},
             {"./train.sh", {"./train.sh"}},
             {"sh train.sh", {"sh", "train.sh"}}}) {
        EXPECT_FALSE(launch(typed).problem()) << typed.toStdString();
        EXPECT_EQ(launch(typed).command(), command);
    }
    EXPECT_EQ(launch("B='2 3' python train.py").environment().value("B"), "2 3");
    EXPECT_EQ(launch("torchrnu train.py").problem()->text, "There is no program torchrnu.");
    EXPECT_TRUE(launch("python trian.py").problem()->text.endsWith("trian.py."));
}

TEST_F(FirstMinute, HelpOpensTheManual) {
    press(Qt::SHIFT | Qt::Key_F1);
    auto& page = *window.findChild<QTextBrowser*>("manual_page");
    EXPECT_TRUE(page.toPlainText().startsWith("graphstep"));
    Q_EMIT page.anchorClicked(QUrl("docs/window.md#custom-ops"));
    EXPECT_EQ(window.findChild<QListWidget*>("manual_pages")->currentItem()->text(), "Window");
    QTextCursor heading = page.textCursor();
    heading.select(QTextCursor::LineUnderCursor);
    EXPECT_EQ(heading.selectedText(), "Custom ops");
    EXPECT_FALSE(
        page.loadResource(QTextDocument::ImageResource, QUrl("images/palette.png")).value<QImage>().isNull());
}

TEST_F(FirstMinute, TheGraphMarksOnlyTheSelectionAndSearchesDoNotCarryOver) {
    write_model(R"(
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(4, 4), nn.ReLU()) for _ in range(4))
    def forward(self, x):
        for block in self.blocks:
            x = x + block(x * 2)
        return x.view(-1)
def make(): return Net(), (torch.ones(2, 4),)
)");
    capture();
    const auto& graph = find<GraphView>("graph");
    const Outline& boxes = session.document()->graph.outline;
    const auto pile = std::ranges::find(boxes.nodes, OutlineNode::Kind::repeat, &OutlineNode::kind);
    EXPECT_EQ(pile->title.get() + ", " + pile->detail.get(), "blocks.0 … blocks.3, Sequential ×4");
    session.select_op(session.document()->op_count() - 1);
    wait_until([&] { return graph.is_laid_out(); });
    EXPECT_EQ(graph.marked_node(), no_id);
    session.select_op(0);
    wait_until([&] { return graph.is_laid_out(); });
    EXPECT_EQ(graph.marked_node(), session.node());
    EXPECT_EQ(find<QTreeView>("op_tree").currentIndex().siblingAtColumn(2).data(),
              label_of(*session.document(), *session.tasks(), graph.selected_box()).time);

    const std::array searches{"op_search", "graph_search", "timeline_search"};
    std::ranges::for_each(searches, [&](const char* name) { find<QLineEdit>(name).setText("relu"); });
    open_without_values("branchy_cnn");
    std::ranges::for_each(searches,
                          [&](const char* name) { EXPECT_EQ(find<QLineEdit>(name).text(), "") << name; });
}

TEST_F(FirstMinute, ASnapshotOpensAsAMapAndACounterAsATrack) {
    write_model("\n");
    ask_pytorch(R"(
import json, pickle
frames = [{"filename": "train.py", "line": 12, "name": "step"}]
events = [("alloc", 1024, 512), ("alloc", 1536, 1024), ("free_completed", 1024, 512)]
blocks = [{"size": 512, "state": "inactive"}, {"size": 1024, "state": "active_allocated"}]
pickle.dump({"segments": [{"address": 1024, "total_size": 1536, "segment_pool_id": (0, 1), "blocks": blocks}],
    "device_traces": [[{"action": a, "addr": at, "size": n, "frames": frames} for a, at, n in events]]}, open("m.pickle", "wb"))
json.dump([{"ph": "C", "name": "queue", "ts": ts, "args": {"value": n}} for ts, n in ((0, 1), (10, 8), (20, 0))], open("c.json", "w"))
)");
    window.opener().open_file(path_of("m.pickle"));
    auto& map = *window.findChild<AddressMapView*>("address_map");
    wait_until([&] { return map.isVisible(); });
    EXPECT_EQ(map.selected_time(), 2);
    QTest::mouseClick(&map, Qt::LeftButton, {}, map.box_of({1536, 1024, 2, 4}).center().toPoint());
    ASSERT_NE(map.selected_block(), nullptr);
    EXPECT_EQ(
        std::tuple(map.selected_block()->address, map.selected_block()->pool, map.selected_block()->freed),
        std::tuple(1536, 1, 4));

    window.opener().open_file(path_of("c.json"));
    wait_until([&] { return window.timeline() != nullptr; });
    const QImage picture = shown_timeline().viewport()->grab().toImage();
    const auto height_at = [&](std::uint32_t sample) {
        const int x = static_cast<int>(shown_timeline().canvas().rect_of({0, {0, sample}})->center().x());
        const QRgb fill = TimelinePalette::for_screen()[SliceKind::counter];
        return std::ranges::count(std::views::iota(0, picture.height()), fill,
                                  [&](int y) { return picture.pixel(x, y); });
    };
    EXPECT_NEAR(8 * (height_at(0) - 1), height_at(1) - 1, 5);
    EXPECT_GT(height_at(1), 25);
}

}  // namespace
}  // namespace graphstep
