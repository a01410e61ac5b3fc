#include <spdlog/spdlog.h>

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>

#include <thread>

#include "core/base/logging.h"
#include "tests/window/driver.h"

namespace graphstep {
namespace {

using Log = WindowTest;

TEST(RecentLogs, StayBoundedAndInOrderAndKeepErrorsThroughAFlood) {
    const auto kept = std::make_shared<RecentLog>();
    spdlog::logger logger("test", kept);
    logger.set_level(spdlog::level::debug);
    logger.error("first\nline {}", std::string(10'000, 'x'));
    {
        const auto flood = [&] {
            for (int count = 0; count < 2000; ++count) {
                logger.debug("{}", kept->entries_after(count).size());
            }
        };
        const std::jthread one(flood);
        const std::jthread other(flood);
    }
    const std::vector<LogEntry> entries = kept->entries_after(0);
    ASSERT_EQ(entries.size(), RecentLog::most_entries + 1);
    EXPECT_TRUE(entries.front().text.starts_with("first line x"));
    EXPECT_EQ(entries.front().text.size(), 2000);
    EXPECT_EQ(entries.back().number, 4001);
    EXPECT_TRUE(std::ranges::is_sorted(entries, {}, &LogEntry::number));
}

TEST_F(Log, ShowsFilesEnginesAndErrorsByLevelAndCopiesThem) {
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_L);
    find<QPushButton>("clear_log").click();
    const auto shown = [&] { return find<QPlainTextEdit>("log").toPlainText(); };
    open_without_values("data_dependent_loop");
    window.opener().open_file(path_of("<b>gone.gstep"));
    wait_until([&] { return shown().contains("<b>gone.gstep"); });
    EXPECT_TRUE(shown().contains("read " + sample_capture("data_dependent_loop")));
    EXPECT_TRUE(shown().contains("starting an engine with " + path_of("no-python")));

    find<QComboBox>("log_level").setCurrentText("Warnings and errors");
    find<QPushButton>("copy_log").click();
    EXPECT_TRUE(QApplication::clipboard()->text().contains("gone.gstep"));
    EXPECT_FALSE(QApplication::clipboard()->text().contains("starting an engine"));
    find<QLineEdit>("log_filter").setText("nothing like it");
    EXPECT_EQ(shown(), "");
}

}  // namespace

}  // namespace graphstep
