#include <QAction>
#include <QApplication>
#include <QComboBox>
#include <QDropEvent>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMimeData>
#include <QPushButton>
#include <QTreeView>

#include "core/export/rank_stack.h"
#include "core/report/check_report.h"
#include "tests/core/rank_fixtures.h"
#include "tests/window/driver.h"

namespace graphstep {
namespace {

class Ranks : public WindowTest {
protected:
    /// Rank 2 comes 80 ms after the others, and rank 1 multiplies by another number.
    void write_node(const std::string& name, const std::vector<int>& ranks, Peers peers = Peers::real) {
        RunReport report{{"torchrun", "train.py"}, "/home", false, "exited with status 0"};
        for (const int rank : ranks) {
            const Capture capture =
                rank_capture({peers, rank, 3, "gloo", "<b>" + name}, rank == 2 ? 90'000'000 : 10'000'000,
                             95'000'000, rank == 1 ? 3 : 2);
            report.captures
                .emplace_back(folder.path() / name / ("step-" + std::to_string(rank) + ".gstep"), rank)
                .set_result(check_json(capture));
            save_capture(capture, report.captures.back().file);
        }
        write_file(folder.path() / name / run_report_name, json_text(run_report_json(report)));
    }

    void write_trace(const std::string& name, int rank, int world_size) {
        Json events = Json::array();
        for (const int end_us : {3000, 7100, 12'500, 16'000}) {
            const int waits_us = rank == 0 ? 1000 : 100;
            events.push_back({{"ph", "X"},
                              {"cat", "kernel"},
                              {"name", "ncclKernel_AllReduce"},
                              {"pid", 0},
                              {"tid", 7},
                              {"ts", 50'000 * rank + end_us - waits_us},
                              {"dur", waits_us}});
        }
        write_file(folder.path() / name,
                   json_text({{"distributedInfo", {{"rank", rank}, {"world_size", world_size}}},
                              {"traceEvents", events}}));
    }

    void drop(const std::vector<std::string>& names) {
        QList<QUrl> urls;
        std::ranges::transform(names, std::back_inserter(urls),
                               [&](const std::string& name) { return QUrl::fromLocalFile(path_of(name)); });
        QMimeData dropped;
        dropped.setUrls(urls);
        QDragEnterEvent enter(QPointF(), Qt::CopyAction, &dropped, {}, {});
        QDropEvent release({}, Qt::CopyAction, &dropped, {}, {});
        QApplication::sendEvent(&window, &enter);
        QApplication::sendEvent(&window, &release);
    }

    void wait_for_ranks() {
        wait_until([&] { return window.timeline() != nullptr && window.timeline()->stack() != nullptr; });
    }

    void choose_rank(const char* side, int member) {
        find<QComboBox>(side).setCurrentIndex(member);
        Q_EMIT find<QComboBox>(side).activated(member);
    }
};

TEST_F(Ranks, NodesOpenAsOneJobWhoseRanksStackAndCompare) {
    write_node("a", {0, 1});
    write_node("b", {2});
    drop({"b", "a"});
    wait_until([&] { return window.run().report().captures.size() == 3; });
    EXPECT_NE(text_of("run_state").find("3 captures in the folders of 2 nodes"), std::string::npos);
    EXPECT_FALSE(find<QLabel>("run_made_up").isVisible());
    QTest::mouseClick(&find<QPushButton>("ranks_button"), Qt::LeftButton);
    wait_for_ranks();
    EXPECT_TRUE(text_of("straggler")
                    .starts_with("Rank 2 is the straggler: late to 1 of 1 matched collective, by 80.0 ms"));
    const TimelineState& state = *window.timeline();
    EXPECT_EQ(time_of(state.arrangement(), pick_named("late", 2)), (Interval{10'000'000, 80'000'000}));
    EXPECT_EQ(time_of(state.arrangement(), pick_named("waits for rank 2", 1)),
              (Interval{10'000'000, 80'000'000}));

    auto& ranks = find<QTreeView>("ranks");
    EXPECT_TRUE(ranks.isVisible());
    EXPECT_EQ(ranks.model()->index(2, 1).data(), "<b>b");
    Q_EMIT ranks.activated(ranks.model()->index(2, 0));
    EXPECT_EQ(state.pick(), pick_named("all_reduce", 2));

    wait_until([&] { return text_of("kernel_diff_title") == "rank 0 (capture) against rank 2 (capture)"; });
    EXPECT_EQ(find<QTreeView>("kernel_diff").model()->rowCount(), 0);
    choose_rank("rank_a", 1);
    wait_until([&] { return text_of("kernel_diff_title") == "rank 1 (capture) against rank 2 (capture)"; });
    EXPECT_EQ(find<QTreeView>("kernel_diff").model()->rowCount(), 1);

    wait_until([&] { return text_of("op_times_title") == "A is rank 1, B is rank 2"; });
    const QAbstractItemModel& times = *find<QTreeView>("op_times").model();
    const QModelIndex relu = times.match(times.index(0, 0), Qt::DisplayRole, "relu").value(0);
    EXPECT_EQ(relu.siblingAtColumn(5).data().toString().toStdString(), "+80.0 ms");

    find<QPushButton>("compare_ranks").click();
    wait_until([&] { return session.comparison() != nullptr; });
    EXPECT_EQ(text_of("capture_rank"), "Rank 1 of 3");
    EXPECT_EQ(session.comparison()->other->capture.environment.job.rank, 2);
    EXPECT_FALSE(find<QLabel>("capture_made_up").isVisible());
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_K);
    wait_for_ranks();
    EXPECT_EQ(window.timeline()->opened_files().size(), 3);
}

TEST_F(Ranks, FoldersOfTwoRunsAreRefusedAndAnImitatedRankIsMarked) {
    write_node("a", {0, 1});
    write_node("b", {1}, Peers::imitated);
    find<QAction>("open_folders").trigger();
    auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
    ASSERT_NE(dialog, nullptr);
    dialog->setDirectory(path_of(""));
    auto* folders = dialog->findChild<QTreeView*>("treeView");
    wait_until([&] { return folders->model()->rowCount(folders->rootIndex()) == 2; });
    folders->selectAll();
    static_cast<QDialog*>(dialog)->accept();
    wait_until([&] { return find<QLabel>("notice").isVisible(); });
    EXPECT_NE(text_of("notice").find("both hold rank 1"), std::string::npos);

    drop({"b"});
    wait_until([&] { return window.run().is_open(); });
    EXPECT_TRUE(find<QLabel>("run_made_up").isVisible());
    EXPECT_FALSE(find<QPushButton>("ranks_button").isVisible());
    drop({"b/step-1.gstep"});
    wait_until([&] { return session.document() != nullptr; });
    EXPECT_TRUE(find<QLabel>("capture_made_up").isVisible());
    const Timeline& timeline = *window.timeline()->opened_files().front().timeline;
    EXPECT_EQ(timeline.lane_of(pick_named("all_reduce").slice.row).name, "collectives, made up");
}

TEST_F(Ranks, TwoTracesStackOnlyIfTheyAreRanksOfOneJob) {
    write_trace("first.json", 0, 4);
    write_trace("second.json", 1, 4);
    write_trace("other.json", 1, 8);
    press(QKeySequence::Open);
    auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
    ASSERT_NE(dialog, nullptr);
    dialog->setDirectory(path_of(""));
    dialog->findChild<QLineEdit*>("fileNameEdit")->setText(R"("second.json" "first.json")");
    static_cast<QDialog*>(dialog)->accept();
    wait_for_ranks();
    EXPECT_TRUE(text_of("straggler").starts_with("Rank 1 is the straggler: late to 4 of 4"));
    EXPECT_TRUE(text_of("rank_limits").starts_with("Ranks 2, 3: not open"));
    auto& collectives = find<QTreeView>("collectives");
    wait_until([&] { return collectives.model()->rowCount() == 4; });
    Q_EMIT collectives.activated(collectives.model()->index(1, 0));
    EXPECT_EQ(window.timeline()->pick()->file, 1);
    EXPECT_EQ(window.timeline()->selected_time(), (Interval{5'000'000, 100'000}));

    drop({"first.json", "other.json"});
    wait_until([&] {
        return window.timeline()->stack() == nullptr && window.timeline()->opened_files().size() == 2;
    });
    EXPECT_FALSE(find<QLabel>("straggler").isVisible());
}

}  // namespace
}  // namespace graphstep
