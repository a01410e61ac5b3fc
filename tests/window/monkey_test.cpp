#include "tests/window/monkey.h"

#include <malloc.h>
#include <unistd.h>

#include <QApplication>
#include <QDialog>

#include <fstream>
#include <iostream>

#include "tests/window/driver.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

int number_from_environment(const char* name, int otherwise) {
    return qEnvironmentVariableIsSet(name) ? qEnvironmentVariableIntValue(name) : otherwise;
}

double resident_mb() {
    double pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1e6;
}

class Monkeys : public WindowTest {
protected:
    QStringList files_to_open() {
        write_file(folder.path() / "trace.json", R"([
            {"ph": "X", "cat": "cpu_op", "name": "step", "pid": 9, "tid": 9, "ts": 0, "dur": 1000},
            {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 9, "tid": 9, "ts": 50, "dur": 30, "args": {"correlation": 1}},
            {"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 100, "dur": 300, "args": {"correlation": 1}},
            {"ph": "X", "cat": "kernel", "name": "relu", "pid": 0, "tid": 8, "ts": 350, "dur": 100}])");
        write_file(folder.path() / "graph.dot",
                   R"(digraph { a[label="0\n_Z4reluPf"] b[label="1\nEMPTY"] a -> b })");
        const QString loop = sample_capture("data_dependent_loop");
        write_file(folder.path() / "cut.gstep", read_file(native_path(loop)).substr(0, 5000));
        return QStringList{loop, loop, path_of("trace.json"), path_of("graph.dot"), path_of("cut.gstep")} +
               qEnvironmentVariable("GRAPHSTEP_MONKEY_FILES").split(':', Qt::SkipEmptyParts);
    }

    /// Lets the window catch up, as a user mostly does.
    void settle() {
        wait_until([&] {
            return QApplication::activeModalWidget() != nullptr ||
                   (background_pool().activeThreadCount() == 0 &&
                    session.engine().state() != ReplayEngine::State::starting);
        });
    }

    void close_everything() {
        Monkey::back_out();
        wait_until([&] {
            Monkey::back_out();
            find<QAction>("close").trigger();
            return background_pool().activeThreadCount() == 0 && window.windowTitle() == "graphstep";
        });
        QTest::qWait(10);
    }
};

// docs/building.md has the variables for a longer run.
TEST_F(Monkeys, RandomUseLeavesAWorkingWindowAndNothingElse) {
    constexpr int actions_a_round = 250;
    const int actions = number_from_environment("GRAPHSTEP_MONKEY_ACTIONS", actions_a_round);
    const bool verbose = qEnvironmentVariableIsSet("GRAPHSTEP_MONKEY_ACTIONS");
    settings::set_editor("true");
    const QStringList files = files_to_open();
    Monkey monkey(window, number_from_environment("GRAPHSTEP_MONKEY_SEED", 1), files, path_of(""));
    std::vector<std::weak_ptr<const Document>> opened;
    const QObject listener;
    QObject::connect(&session, &Session::document_changed, &listener,
                     [&] { opened.emplace_back(session.document()); });

    for (int done = 0; done < actions; ++done) {
        if (done % actions_a_round == 0) {
            wait_for_new_capture([&] { window.opener().open_file(files.front()); });
        }
        const QString deed = monkey.act();
        if (verbose) {
            std::cout << done << ' ' << deed.toStdString()
                      << std::endl;  // NOLINT(performance-avoid-endl): it may crash next
        }
        QTest::qWait(1);
        if (done % 40 == 39) {
            settle();
        }
        if (done % actions_a_round == actions_a_round - 1) {
            close_everything();
            EXPECT_EQ(std::ranges::count_if(opened, [](const auto& document) { return !document.expired(); }),
                      0);
            EXPECT_EQ(window.findChildren<QDialog*>().size(), 0);
            if (verbose) {
                std::cout << fmt::format(
                    "after {} actions: {:.1f} MB resident, {:.1f} MB allocated, {} objects\n", done + 1,
                    resident_mb(), static_cast<double>(mallinfo2().uordblks) / 1e6,
                    window.findChildren<QObject*>().size());
            }
        }
    }

    close_everything();
    open_without_values("data_dependent_loop");
    session.select_op(2);
    find<QAction>("step").trigger();
    EXPECT_EQ(session.op(), 3);
}

}  // namespace

}  // namespace graphstep
