#include <QPlainTextEdit>
#include <QPushButton>
#include <QTreeWidget>

#include "tests/window/driver.h"

namespace graphstep {
namespace {

class Compiled : public WindowTest {};

TEST_F(Compiled, AKernelIsShownWithItsLinesAndRunsFromAFileOnlyIfAllowed) {
    write_model(R"(
@torch.compile
def step(x):
    doubled = (x @ x) * 2
    return doubled + 1
def make():
    return step, (torch.ones(2, 2),)
)");
    capture();
    press(Qt::Key_F11);
    press(Qt::Key_F11);
    while (!find<QLabel>("kernel_title").text().startsWith("cpp_fused")) {
        const NodeId before = session.node();
        press(Qt::Key_F11);
        ASSERT_NE(session.node(), before);
    }
    EXPECT_EQ(cell(0, 0), "5");
    EXPECT_FALSE(find<QPushButton>("allow_kernels").isVisible());
    EXPECT_TRUE(find<QPlainTextEdit>("kernel_source").toPlainText().contains("kernel("));
    const auto& lines = find<QTreeWidget>("fused_lines");
    ASSERT_EQ(lines.topLevelItemCount(), 2);
    EXPECT_EQ(lines.topLevelItem(1)->text(1), "return doubled + 1");

    const NodeId kernel = session.node();
    std::filesystem::copy_file(session.document()->file, folder.path() / "sent.gstep");
    wait_for_new_capture([&] { window.opener().open_file(path_of("sent.gstep")); });
    session.select_node(kernel);
    EXPECT_TRUE(find<QPushButton>("allow_kernels").isVisible());
    EXPECT_FALSE(session.playback().scenario().runs_kernels);
    find<QPushButton>("allow_kernels").click();
    wait_until([&] { return !find<QPushButton>("allow_kernels").isVisible(); });
    session.inspection().choose(0);
    EXPECT_EQ(cell(0, 0), "5");
}

}  // namespace
}  // namespace graphstep
