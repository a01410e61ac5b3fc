#include <QApplication>
#include <QDialog>
#include <QDockWidget>
#include <QSettings>
#include <QToolBar>
#include <QTreeWidget>

#include "tests/window/driver.h"
#include "views/export/exports.h"
#include "views/graph/graph_export.h"
#include "views/graph/graph_view.h"
#include "views/keys/command_list.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

/// As WCAG defines it.
double contrast_of(QColor one, QColor other) {
    const auto luminance = [](QColor color) {
        const auto linear = [](double part) {
            return part <= 0.04045 ? part / 12.92 : std::pow((part + 0.055) / 1.055, 2.4);
        };
        return 0.2126 * linear(color.redF()) + 0.7152 * linear(color.greenF()) +
               0.0722 * linear(color.blueF()) + 0.05;
    };
    return std::max(luminance(one) / luminance(other), luminance(other) / luminance(one));
}

double mean_brightness(QWidget& widget) {
    return qGray(
        widget.grab().toImage().scaled(1, 1, Qt::IgnoreAspectRatio, Qt::SmoothTransformation).pixel(0, 0));
}

class Appearance : public WindowTest {
protected:
    void trigger(const QString& action) {
        find<QAction>(action).trigger();
        QApplication::processEvents();
    }

    /// Of each dock that is not closed.
    static QStringList dock_places(const MainWindow& of) {
        QApplication::processEvents();
        QStringList places;
        for (QDockWidget* dock : of.findChildren<QDockWidget*>()) {
            if (!dock->isHidden()) {
                places.append(
                    QString("%1 %2")
                        .arg(dock->objectName())
                        .arg(static_cast<QMainWindow*>(dock->parentWidget())->dockWidgetArea(dock)));
            }
        }
        places.sort();
        return places;
    }

    QStringList dock_places_of_next_window() {
        MainWindow next({folder.path() / "no-python"});
        next.show_as_left();
        next.opener().open_file(sample_capture("data_dependent_loop"));
        wait_until([&] { return next.session().document() != nullptr; });
        return dock_places(next);
    }
};

TEST(Themes, TextStandsOutFromEveryGround) {
    for (const Colors* theme : {&light_colors(), &dark_colors()}) {
        for (const QColor ground : {theme->paper, theme->canvas, theme->chrome}) {
            for (const QColor text : {theme->ink, theme->muted, theme->accent, theme->good, theme->error,
                                      theme->warning, theme->difference}) {
                EXPECT_GE(contrast_of(text, ground), 4.4) << text.name().toStdString();
            }
            EXPECT_GE(contrast_of(theme->faint, ground), 3);
        }
        for (const QColor ground : {theme->selection, theme->current, theme->module}) {
            EXPECT_GE(contrast_of(theme->ink, ground), 7);
        }
    }
}

TEST_F(Appearance, EveryPanelFollowsTheThemeAndNoExportDoes) {
    open_without_values("data_dependent_loop");
    const auto exports = [&] {
        return std::pair(graph_picture(find<GraphView>("graph").scene(), ".svg"),
                         figure_of(window.timeline()->export_job(), ExportView::timeline).svg());
    };
    const auto in_light = exports();
    const QImage before = find<QTreeWidget>("problems").grab().toImage();

    trigger("theme_dark");
    EXPECT_EQ(chosen_theme(), Theme::dark);
    EXPECT_TRUE(exports() == in_light);
    EXPECT_TRUE(find<QTreeWidget>("problems").grab().toImage() != before);
    for (const Command& command : menu_commands(window)) {
        if (command.place == "View ▸ Go to Panel") {
            command.run();
            EXPECT_LT(mean_brightness(*window.focusWidget()), 100) << command.title.toStdString();
        }
    }
    trigger("theme_light");
    EXPECT_GT(mean_brightness(shown_timeline()), 170);
}

TEST(Themes, AnIconIsDrawnForTheScreensScaleAndTheTheme) {
    const QIcon dot = icon("breakpoint", &Colors::error);
    for (const Theme theme : {Theme::dark, Theme::light}) {
        choose_theme(theme);
        const QImage drawn = dot.pixmap({20, 20}, 1.5).toImage();
        EXPECT_EQ(drawn.size(), QSize(30, 30));
        EXPECT_EQ(drawn.pixelColor(15, 15), colors().error);
    }
}

TEST_F(Appearance, ASmallScreenHoldsTheWindowItsToolsAndItsDialogs) {
    // What a desktop's panel and a title bar leave of 1366x768.
    const QSize room(1366, 700);
    window.resize(room);
    open_without_values("data_dependent_loop");
    trigger("show_log");
    EXPECT_EQ(window.size(), room);
    for (const QToolBar* tools : window.findChildren<QToolBar*>()) {
        EXPECT_LE(tools->sizeHint().width(), tools->width());
    }
    EXPECT_GE(find<QTreeView>("op_tree").columnWidth(0), 120);
    for (const char* action : {"capture", "launch", "export", "settings", "go_to", "shortcuts"}) {
        trigger(action);
        auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget());
        ASSERT_NE(dialog, nullptr) << action;
        EXPECT_EQ(dialog->minimumSizeHint().expandedTo(dialog->minimumSize()).expandedTo(room), room)
            << action;
        dialog->reject();
    }
}

TEST_F(Appearance, DocksAreRememberedAndADamagedLayoutGivesTheDefault) {
    open_without_values("data_dependent_loop");
    const QStringList usual = dock_places(window);
    auto& source = find<QDockWidget>("source_dock");
    static_cast<QMainWindow*>(source.parentWidget())->addDockWidget(Qt::TopDockWidgetArea, &source);
    trigger("show_watches_dock");
    trigger("show_log");
    const QStringList changed = dock_places(window);
    ASSERT_NE(changed, usual);

    trigger("go_to_inspector");
    trigger("enlarge_panel");
    EXPECT_GT(find<QDockWidget>("inspector_dock").width(), window.width() * 9 / 10);
    window.remember_layout();
    EXPECT_EQ(dock_places_of_next_window(), changed);
    trigger("enlarge_panel");
    EXPECT_EQ(dock_places(window), changed);

    const QByteArray older = static_cast<QMainWindow*>(source.parentWidget())->saveState(0);
    for (const char* name : {"layout/docks", "layout/log", "layout/geometry"}) {
        QSettings().setValue(name, QSettings().value(name).toString().replace(40, 4, "////"));
    }
    EXPECT_EQ(dock_places_of_next_window(), usual);
    settings::set_layout("docks", older);
    EXPECT_EQ(dock_places_of_next_window(), usual);

    trigger("reset_layout");
    EXPECT_EQ(dock_places(window), usual);
}

TEST_F(Appearance, EveryEmptyListSaysHowToFillIt) {
    open_without_values("data_dependent_loop");
    for (const char* name : {"breakpoints", "watches", "history", "output_errors", "diff", "problems"}) {
        const QString hint =
            with_commands_named(find<QTreeView>(name).property("empty_hint").toString(), window);
        EXPECT_FALSE(hint.isEmpty() || hint.contains('{')) << name;
    }
    trigger("go_to_watches");
    QWidget* blank = find<QTreeView>("watches").viewport();
    const QImage middle = blank->grab(blank->rect().adjusted(4, 4, -4, -4)).toImage();
    QImage plain = middle;
    plain.fill(colors().paper);
    EXPECT_TRUE(middle != plain);
}

}  // namespace

}  // namespace graphstep
