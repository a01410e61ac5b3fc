#pragma once

#include <gtest/gtest.h>

#include <QStackedWidget>
#include <QTest>
#include <QTimer>

#include <source_location>

#include "core/base/files.h"
#include "views/timeline/timeline_view.h"
#include "views/window/main_window.h"

class QMessageBox;

namespace graphstep {

bool is_on_screen(const QWidget* widget);

/// The real window with the real engine, worked by mouse and keyboard.
class WindowTest : public testing::Test {
protected:
    WindowTest();

    /// Of several, one on the page that is in front.
    template <typename Widget>
    Widget& find(const QString& name = {}) {
        const QWidget* page = window.findChild<QStackedWidget*>("pages")->currentWidget();
        for (const QWidget* parent : std::initializer_list<const QWidget*>{page, &window}) {
            if (auto* widget =
                    name.isEmpty() ? parent->findChild<Widget*>() : parent->findChild<Widget*>(name)) {
                return *widget;
            }
        }
        throw std::runtime_error("the window has no " + name.toStdString());
    }
    std::string text_of(const QString& label);
    /// Throws if it never holds. The limit is there to end a hang, not to measure.
    static void wait_until(const std::function<bool()>& condition,
                           std::source_location caller = std::source_location::current());

    QString path_of(const std::string& name) const;
    /// Writes model.py, with PyTorch imported.
    void write_model(const std::string& source) const;
    /// What a script prints when a Python of its own runs it beside model.py.
    QStringList ask_pytorch(const QString& script) const;

    void press(const QKeySequence& keys);
    void start_capture(const QString& target, const QString& inputs = {});
    /// Goes through the dialog, and waits for the new capture.
    void capture(const QString& target = "model.py:make", const QString& inputs = {});
    void wait_for_new_capture(const std::function<void()>& start);
    void choose_file(const std::string& name);
    /// Waits for the inspector's grid to have the cell.
    QString cell(int row, int column);

    TimelineView& shown_timeline();
    /// The first slice of that title, in the order of the rows.
    Pick pick_named(std::string_view title, int file = 0);

    /// A capture of one of sample_models, made once for all tests.
    static QString sample_capture(const QString& name);
    /// Opens it with no engine, which is much quicker.
    void open_without_values(const QString& sample);
    /// Null unless the window is asking about unsaved work.
    static QMessageBox* unsaved_question();
    void drop(QWidget& target, const QString& path);
    /// As the keyboard sends them, to whatever has the focus.
    static void type_keys(const QKeySequence& keys);

    /// No test sees what another had the window remember.
    struct FreshSettings {
        FreshSettings();
    } fresh_settings;
    /// Answers the question about unsaved work, unless a test stops it.
    QTimer discarding;
    TemporaryFolder folder;
    MainWindow window;
    Session& session = window.session();
};

}  // namespace graphstep
