// Where the workspace's panels lie in each of its layouts.
#include <QDockWidget>
#include <QTabWidget>

#include "views/graph/graph_panel.h"
#include "views/inspector/inspector_panel.h"
#include "views/session/settings.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

/// Raise it when a dock is added, removed or renamed, so that older layouts give way to the default.
constexpr int dock_layout_version = 2;

QString settings_name(Workspace::Layout layout) {
    return std::array{"docks", "docks_for_values", "docks_for_performance"}.at(static_cast<int>(layout));
}

}  // namespace

void Workspace::toggle_enlargement() {
    if (!before_enlargement_.isEmpty()) {
        return end_enlargement();
    }
    before_enlargement_ = saveState(dock_layout_version);
    const auto focused = std::ranges::find_if(
        docks_, [this](const QDockWidget* dock) { return dock->isAncestorOf(window()->focusWidget()); });
    const QDockWidget* kept = focused == docks_.end() ? nullptr : *focused;
    for (QDockWidget* dock : docks_) {
        dock->setVisible(dock == kept);
    }
    centre_->setVisible(kept == nullptr);
}

void Workspace::end_enlargement() {
    if (!before_enlargement_.isEmpty()) {
        centre_->show();
        restoreState(std::exchange(before_enlargement_, {}), dock_layout_version);
    }
}

void Workspace::remember_layout() const {
    if (laid_out_) {
        settings::set_layout(settings_name(layout_), before_enlargement_.isEmpty()
                                                         ? saveState(dock_layout_version)
                                                         : before_enlargement_);
        settings::set_layout("chosen", QByteArray::number(static_cast<int>(layout_)));
    }
}

void Workspace::choose_layout(Layout layout) {
    if (layout != layout_) {
        remember_layout();
        layout_ = layout;
        restore_layout();
    }
}

void Workspace::restore_layout() {
    reset_layout();
    restoreState(settings::layout(settings_name(layout_)), dock_layout_version);
    Q_EMIT layout_changed();
}

void Workspace::showEvent(QShowEvent* /*event*/) {
    if (!std::exchange(laid_out_, true)) {
        layout_ = static_cast<Layout>(
            std::clamp(settings::layout("chosen").toInt(), 0, static_cast<int>(Layout::performance)));
        restore_layout();
    }
}

void Workspace::place_inspector(bool in_centre) {
    if (in_centre && centre_->indexOf(inspector_) < 0) {
        inspector_dock_->setWidget(nullptr);
        centre_->insertTab(0, inspector_, "Inspector");
    } else if (!in_centre && centre_->indexOf(inspector_) >= 0) {
        centre_->removeTab(centre_->indexOf(inspector_));
        inspector_dock_->setWidget(inspector_);
        inspector_->show();
    }
    inspector_dock_->toggleViewAction()->setVisible(!in_centre);
}

void Workspace::reset_layout() {
    end_enlargement();
    std::ranges::for_each(docks_, [this](QDockWidget* dock) { removeDockWidget(dock); });
    place_inspector(layout_ == Layout::values);
    const auto place = [this](Qt::DockWidgetArea area, std::initializer_list<QDockWidget*> tabs) {
        for (QDockWidget* dock : tabs) {
            dock == *tabs.begin() ? addDockWidget(area, dock) : tabifyDockWidget(*tabs.begin(), dock);
            dock->show();
        }
    };
    const auto size = [this](const QList<QDockWidget*>& docks, QList<int> percents, Qt::Orientation along) {
        std::ranges::for_each(
            percents, [&](int& part) { part = part * (along == Qt::Horizontal ? width() : height()) / 100; });
        resizeDocks(docks, percents, along);
    };
    setCorner(Qt::BottomRightCorner,
              layout_ == Layout::performance ? Qt::BottomDockWidgetArea : Qt::RightDockWidgetArea);
    place(Qt::LeftDockWidgetArea, {ops_dock_});
    place(Qt::RightDockWidgetArea, {inspector_dock_});
    inspector_dock_->setVisible(layout_ == Layout::diagnose);
    switch (layout_) {
        case Layout::diagnose:
            place(Qt::BottomDockWidgetArea, {timeline_dock_, problems_dock_, watches_dock_, history_dock_,
                                             provenance_dock_, console_dock_});
            place(Qt::BottomDockWidgetArea, {source_dock_, breakpoints_dock_, output_dock_});
            size({ops_dock_, inspector_dock_}, {24, 30}, Qt::Horizontal);
            size({timeline_dock_, source_dock_}, {44, 26}, Qt::Horizontal);
            size({timeline_dock_}, {38}, Qt::Vertical);
            centre_->setCurrentWidget(graph_);
            break;
        case Layout::values:
            for (QDockWidget* dock : {history_dock_, provenance_dock_, problems_dock_}) {
                tabifyDockWidget(ops_dock_, dock);
                dock->show();
            }
            place(Qt::LeftDockWidgetArea, {source_dock_, watches_dock_, console_dock_, breakpoints_dock_});
            addDockWidget(Qt::BottomDockWidgetArea, output_dock_);
            addDockWidget(Qt::BottomDockWidgetArea, timeline_dock_);
            size({ops_dock_}, {30}, Qt::Horizontal);
            size({ops_dock_, source_dock_}, {50, 50}, Qt::Vertical);
            centre_->setCurrentWidget(inspector_);
            break;
        case Layout::performance:
            place(Qt::BottomDockWidgetArea,
                  {timeline_dock_, source_dock_, problems_dock_, watches_dock_, history_dock_,
                   provenance_dock_, console_dock_, breakpoints_dock_, output_dock_});
            size({ops_dock_}, {30}, Qt::Horizontal);
            size({timeline_dock_}, {66}, Qt::Vertical);
            centre_->setCurrentWidget(streams_);
            break;
    }
    // A tab cannot be raised until the docks have been laid out.
    QMetaObject::invokeMethod(this, &Workspace::follow_document, Qt::QueuedConnection);
}

}  // namespace graphstep
