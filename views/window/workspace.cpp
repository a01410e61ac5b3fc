#include "views/window/workspace.h"

#include <QDockWidget>
#include <QTabWidget>

#include "views/breakpoints/breakpoints_panel.h"
#include "views/compare/compare_panel.h"
#include "views/compare/tensor_comparison.h"
#include "views/compiled/kernel_panel.h"
#include "views/console/console_panel.h"
#include "views/focus/panel_cycle.h"
#include "views/graph/graph_panel.h"
#include "views/graph/graph_view.h"
#include "views/history/history_panel.h"
#include "views/inspector/inspector_panel.h"
#include "views/memory/memory_panel.h"
#include "views/op_tree/op_tree_panel.h"
#include "views/output/output_view.h"
#include "views/problems/diagram_view.h"
#include "views/problems/problems_panel.h"
#include "views/provenance/provenance_panel.h"
#include "views/source/source_panel.h"
#include "views/streams/streams_panel.h"
#include "views/theme/widgets.h"
#include "views/timeline/selection_panel.h"
#include "views/timeline/timeline_panel.h"
#include "views/values/value_view.h"
#include "views/watches/watches_panel.h"

namespace graphstep {

Workspace::Workspace(Session& session)
    : session_(session),
      centre_(new QTabWidget),
      graph_(new GraphPanel(session)),
      op_tree_(new OpTreePanel(session)),
      inspector_(new InspectorPanel(session)),
      compare_(new ComparePanel(session)),
      streams_(new StreamsPanel(session)),
      source_(new SourcePanel(session)),
      breakpoints_(new BreakpointsPanel(session)),
      watches_(new WatchesPanel(session)),
      history_(new HistoryPanel(session)),
      provenance_(new ProvenancePanel(session)),
      console_(new ConsolePanel(session)),
      timeline_panel_(new TimelinePanel(timeline_, TimelinePanel::Room::dock)),
      output_(new OutputView("output", "What the model prints appears here.")),
      ops_dock_(add_dock("Ops", op_tree_)),
      inspector_dock_(add_dock("Inspector", inspector_)),
      timeline_dock_(add_dock("Timeline", timeline_panel_)),
      problems_dock_(add_dock("Problems", new ProblemsPanel(session))),
      breakpoints_dock_(add_dock("Breakpoints", breakpoints_)),
      watches_dock_(add_dock("Watches", watches_)),
      history_dock_(add_dock("History", history_)),
      provenance_dock_(add_dock("Origin", provenance_)),
      console_dock_(add_dock("Console", console_)),
      output_dock_(add_dock("Output", output_)),
      source_dock_(add_dock("Source", source_)) {
    setWindowFlags(Qt::Widget);
    setDockNestingEnabled(true);
    setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::South);
    centre_->setObjectName("centre");
    centre_->addTab(graph_, "Graph");
    centre_->addTab(compare_, "Compare");
    centre_->addTab(streams_, "Streams");
    centre_->addTab(new MemoryPanel(session), "Memory");
    auto* range = new SelectionPanel(timeline_);
    auto* kernel = new KernelPanel(session);
    centre_->addTab(range, "Range");
    centre_->addTab(kernel, "Kernel");
    connect(&session, &Session::document_changed, centre_, [this, kernel] {
        centre_->setTabVisible(centre_->indexOf(kernel),
                               session_.document() && session_.document()->symbols().has_kernels());
    });
    connect(&timeline_, &TimelineState::selection_changed, centre_, [this, range] {
        if (timeline_.range()) {
            centre_->setCurrentWidget(range);
        }
    });
    add_diagram_tab();
    connect(console_, &ConsolePanel::watch_requested, this, [this](const QString& expression) {
        bring_up(watches_dock_);
        watches_->add_expression(expression);
    });
    setCentralWidget(centre_);
    mark_as_panel(centre_);
    reset_layout();

    connect(&session, &Session::document_changed, this, &Workspace::follow_document);
    connect(&session.engine(), &ReplayEngine::printed, this, &Workspace::append_output);
    connect(&session, &Session::comparison_changed, this, [this] {
        if (session_.comparison() && !session_.comparison()->within_capture() && !compare_->isVisible()) {
            compare_->show_part(session_.comparison()->diff.equal() ? ComparePanel::Part::errors
                                                                    : ComparePanel::Part::ops);
            bring_up_tab(compare_);
        }
    });
}

// Their panels refer to the timeline, so they go first.
Workspace::~Workspace() {
    delete timeline_panel_;
    delete centre_;
}

void Workspace::add_diagram_tab() {
    auto* page = new QWidget;
    auto* diagram = new DiagramView;
    column(scrolling_content(page), 0, 0)->addWidget(diagram);
    centre_->addTab(page, "Finding");
    const auto follow = [this, diagram, page] {
        const int tab = centre_->indexOf(page);
        diagram->set_finding(session_.finding() == no_id
                                 ? nullptr
                                 : &session_.document()->capture.findings[session_.finding()]);
        if (!diagram->is_empty() || centre_->currentIndex() == tab) {
            centre_->setCurrentIndex(diagram->is_empty() ? centre_->indexOf(graph_) : tab);
        }
        centre_->setTabVisible(tab, !diagram->is_empty());
    };
    connect(&session_, &Session::document_changed, diagram, follow);
    connect(&session_, &Session::finding_selected, diagram, follow);
}

QDockWidget* Workspace::add_dock(const QString& title, QWidget* panel) {
    auto* dock = new QDockWidget(title, this);
    dock->setObjectName(title.toLower() + "_dock");
    dock->setFeatures(QDockWidget::DockWidgetMovable | QDockWidget::DockWidgetClosable);
    dock->setWidget(panel);
    mark_as_panel(panel);
    docks_.append(dock);
    return dock;
}

void Workspace::bring_up(QDockWidget* dock) {
    if (dock == inspector_dock_ && layout_ == Layout::values) {
        return bring_up_tab(inspector_);
    }
    if (dock->isHidden()) {
        end_enlargement();
    }
    dock->show();
    dock->raise();
}

void Workspace::bring_up_tab(QWidget* tab) {
    if (centre_->isHidden()) {
        end_enlargement();
    }
    centre_->setCurrentWidget(tab);
}

std::vector<std::pair<QString, std::function<void()>>> Workspace::ways_to_panels() {
    std::vector<std::pair<QString, std::function<void()>>> ways;
    ways.reserve(centre_->count());
    for (int tab = 0; tab < centre_->count(); ++tab) {
        ways.emplace_back(centre_->tabText(tab), [this, page = centre_->widget(tab)] {
            page == compare_ ? show_comparison() : bring_up_tab(page);
            focus_panel(centre_);
        });
    }
    for (const auto& [title, part] :
         {std::pair("Diff", ComparePanel::Part::ops), std::pair("Values", ComparePanel::Part::errors)}) {
        ways.emplace_back(title, [this, part] {
            compare_->show_part(part);
            bring_up_tab(compare_);
            focus_panel(centre_);
        });
    }
    for (QDockWidget* dock : docks_) {
        ways.emplace_back(dock->windowTitle(), [this, dock] {
            bring_up(dock);
            focus_panel(dock == inspector_dock_ ? inspector_ : dock->widget());
        });
    }
    return ways;
}

void Workspace::follow_document() {
    const auto problems =
        session_.document()
            ? std::ranges::count_if(session_.document()->capture.findings,
                                    [](const Finding& finding) { return finding.severity != Severity::note; })
            : 0;
    problems_dock_->setWindowTitle(problems > 0 ? QString("Problems (%1)").arg(problems) : "Problems");
    if (layout_ == Layout::diagnose) {
        (problems > 0 || session_.changes() ? problems_dock_ : timeline_dock_)->raise();
    }
    ops_dock_->raise();
    (layout_ == Layout::performance ? timeline_dock_ : source_dock_)->raise();
    focus_ops();
}

// A text field would take keys such as [ for itself.
void Workspace::focus_ops() {
    op_tree_->setFocus();
}

void Workspace::add_ops_button(QAction* action) {
    op_tree_->add_button(action);
}

void Workspace::append_output(const QString& text) {
    output_->append_text(text);
}

void Workspace::clear_output() {
    output_->clear_text();
}

void Workspace::start_search() {
    bring_up(ops_dock_);
    op_tree_->start_search();
}

void Workspace::fit_graph() {
    bring_up_tab(graph_);
    graph()->fit();
}

GraphView* Workspace::graph() const {
    return graph_->view();
}

void Workspace::show_timeline() {
    bring_up(timeline_dock_);
}

void Workspace::show_problems() {
    bring_up(problems_dock_);
}

void Workspace::show_diff() {
    compare_->show_part(ComparePanel::Part::ops);
    bring_up_tab(compare_);
}

void Workspace::show_comparison() {
    compare_->show_part(ComparePanel::Part::tensor);
    bring_up_tab(compare_);
}

void Workspace::toggle_breakpoint() {
    if (source_->isAncestorOf(window()->focusWidget()) && source_->cursor_line()) {
        source_->toggle_breakpoint(*source_->cursor_line());
    } else {
        op_tree_->toggle_breakpoint(session_.node());
    }
}

void Workspace::start_breakpoint() {
    bring_up(breakpoints_dock_);
    breakpoints_->start_typing();
}

std::optional<Frame> Workspace::source_cursor() const {
    return source_->cursor_line();
}

QToolBar* Workspace::tensor_tools() const {
    return inspector_->tools();
}

void Workspace::focus_slice() {
    bring_up(inspector_dock_);
    inspector_->focus_slice();
}

void Workspace::show_values_as(int kind) {
    inspector_->values()->set_kind(kind);
    compare_->tensor().values()->set_kind(kind);
    if (!compare_->tensor().isVisible()) {
        bring_up(inspector_dock_);
    }
    (compare_->tensor().isVisible() ? compare_->tensor().values() : inspector_->values())->focus_values();
}

void Workspace::go_to_worst() {
    Inspection& inspection = session_.inspection();
    if (compare_->tensor().isVisible()) {
        compare_->tensor().go_to_worst();
    } else if (inspection.values()) {
        inspection.set_element(inspection.values()->statistics.worst);
    }
}

void Workspace::show_history() {
    bring_up(history_dock_);
    history_->follow_inspected_element();
}

void Workspace::show_provenance() {
    bring_up(provenance_dock_);
    provenance_->follow_inspected_element();
}

void Workspace::show_console() {
    bring_up(console_dock_);
    console_->setFocus();
}

void Workspace::pin_watch() {
    bring_up(watches_dock_);
    watches_->pin_inspected();
}

}  // namespace graphstep
