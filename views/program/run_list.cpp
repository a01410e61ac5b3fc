#include "views/program/run_list.h"

#include <spdlog/fmt/ranges.h>

#include <QHeaderView>
#include <QTextBrowser>
#include <QTreeWidget>

#include <ranges>

#include "core/base/text.h"
#include "core/log/source_excerpts.h"
#include "core/rules/job_rules.h"
#include "core/trace/describe.h"
#include "views/focus/panel_cycle.h"
#include "views/problems/diagram_view.h"
#include "views/problems/finding_html.h"
#include "views/source/editor.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

enum RunColumn {
    run_name_column,
    run_source_column,
    run_shapes_column,
    run_pool_column,
    run_replays_column,
    run_verdict_column,
    run_findings_column,
    run_ops_column,
    run_rank_column
};

bool needs_attention(const ReportedCapture& capture) {
    return capture.verdict != Verdict::replayable || non_finite_replay(capture.findings) != nullptr;
}

/// Rows are kept and filled in again, so that a new report moves neither the selection nor the view.
void set_row_count(QTreeWidgetItem* parent, qsizetype count) {
    while (parent->childCount() > count) {
        delete parent->child(parent->childCount() - 1);
    }
    while (parent->childCount() < count) {
        parent->addChild(new QTreeWidgetItem);
    }
}

QString severity_counts(const std::vector<Finding>& findings) {
    QStringList parts;
    for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
        if (const auto count = std::ranges::count(findings, severity, &Finding::severity); count > 0) {
            parts.append(qt(count_text(count, name_of(severity))));
        }
    }
    return parts.join(", ");
}

void fill_finding_rows(QTreeWidgetItem* holder, const std::vector<Finding>& findings, bool open_for_notes) {
    const bool grew = holder->childCount() < std::ssize(findings);
    set_row_count(holder, std::ssize(findings));
    holder->setText(run_findings_column, severity_counts(findings));
    for (int index = 0; index < std::ssize(findings); ++index) {
        const Finding& finding = findings[index];
        const Frame* place = user_frame(finding.stack);
        QTreeWidgetItem* item = holder->child(index);
        if (const QString rule = qt_line(finding.rule); grew || item->text(run_name_column) != rule) {
            item->setText(run_name_column, rule);
            item->setIcon(run_name_column, severity_icon(finding.severity));
        }
        item->setText(run_source_column, place != nullptr ? qt_line(place->short_location()) : QString());
        item->setText(run_replays_column,
                      finding.replay > 0 ? qt("at " + grouped_digits(finding.replay)) : QString());
        item->setTextAlignment(run_replays_column, Qt::AlignRight | Qt::AlignVCenter);
        set_text_color(item, run_replays_column, &Colors::muted);
        set_text_color(item, run_source_column, &Colors::muted);
        if (grew && (open_for_notes || finding.severity != Severity::note)) {
            holder->setExpanded(true);
        }
    }
}

QString graph_ports_text(const std::vector<GraphPort>& ports, bool with_names, qsizetype most) {
    QStringList texts;
    for (const auto& [name, shape] : ports | std::views::take(most)) {
        texts.append(qt_line(with_names ? fmt::format("{}: {}", name, shape)
                                        : shape.substr(std::min(shape.find('['), shape.size()))));
    }
    return texts.join(with_names ? "\n" : " ") + (std::ssize(ports) > most ? " …" : "");
}

void fill_graph_columns(QTreeWidgetItem* item, const ReportedCapture& capture,
                        const ProgramActivity::Graph* graph) {
    constexpr qsizetype most_in_tooltip = 12;
    item->setText(run_replays_column,
                  graph == nullptr && capture.replays == 0
                      ? QString()
                      : qt(grouped_digits(std::max<std::int64_t>(
                            capture.replays, graph != nullptr ? std::ssize(graph->replays) : 0))));
    if (graph != nullptr) {
        item->setText(run_shapes_column, graph->inputs.empty() && graph->outputs.empty()
                                             ? QString()
                                             : graph_ports_text(graph->inputs, false, 2) + " → " +
                                                   graph_ports_text(graph->outputs, false, 1));
        item->setToolTip(run_shapes_column,
                         tooltip("Inputs\n" + graph_ports_text(graph->inputs, true, most_in_tooltip) +
                                 "\n\nOutputs\n" + graph_ports_text(graph->outputs, true, most_in_tooltip)));
        item->setText(run_pool_column, qt(fmt::format("{}", fmt::join(graph->pools, ", "))));
    }
}

/// Links that open them. Those that went wrong come first.
QString kept_replays_html(const ReportedCapture& capture) {
    constexpr std::ptrdiff_t most_links = 6;
    std::vector<KeptReplay> kept = capture.kept_replays;
    std::ranges::stable_sort(kept, {}, [](const KeptReplay& one) {
        return std::pair(one.reason == KeptReplay::Reason::requested, one.reason);
    });
    QStringList links;
    for (const KeptReplay& one : kept | std::views::take(most_links)) {
        links.append(QString("<a href='replay:%1'>replay %1</a> (%2)")
                         .arg(one.number)
                         .arg(html(reason_text(one.reason))));
    }
    return links.isEmpty() ? QString()
                           : "<p style='margin:0 0 7px 0'>Kept: " + links.join(", ") +
                                 (std::ssize(kept) > most_links
                                      ? QString(", and %1 more").arg(std::ssize(kept) - most_links)
                                      : "") +
                                 "</p>";
}

void fill_capture_row(QTreeWidgetItem* item, const ReportedCapture& capture) {
    std::error_code unreadable;
    const bool missing = !std::filesystem::exists(capture.file, unreadable);
    item->setText(run_name_column, qt_line(capture.file.filename().string()) + (missing ? " (missing)" : ""));
    set_text_color(item, run_name_column, missing ? &Colors::muted : &Colors::ink);
    item->setText(run_source_column, (!is_programs_calls(capture.made_by) ? ""
                                      : capture.mode.empty()              ? "Calls of "
                                      : capture.mode == "train"           ? "Train calls of "
                                                                          : "Eval calls of ") +
                                         qt_line(capture.target));
    item->setToolTip(run_source_column, tooltip(item->text(run_source_column)));
    item->setText(run_verdict_column, qt(verdict_title(capture.verdict)));
    set_text_color(item, run_verdict_column,
                   !needs_attention(capture) ? &Colors::good
                   : capture.verdict == Verdict::not_checked || capture.verdict == Verdict::replayable
                       ? &Colors::warning
                       : &Colors::error);
    item->setText(run_ops_column, qt(grouped_digits(capture.ops)));
    item->setText(run_rank_column, QString::number(capture.rank));
    for (const int number : {run_pool_column, run_replays_column, run_ops_column, run_rank_column}) {
        item->setTextAlignment(number, Qt::AlignRight | Qt::AlignVCenter);
    }
    fill_finding_rows(item, capture.findings, false);
}

/// A report holds no source. The line is read from its file, unless that has been edited since.
Capture with_source_line(const Finding& finding, const std::filesystem::path& report) {
    Capture holder;
    std::error_code missing;
    if (const Frame* place = user_frame(finding.stack);
        place != nullptr && std::filesystem::is_regular_file(place->file, missing) &&
        std::filesystem::last_write_time(place->file, missing) <=
            std::filesystem::last_write_time(report, missing)) {
        holder.findings.push_back({.stack = {*place}});
        add_source_excerpts(holder);
    }
    return holder;
}

}  // namespace

RunList::RunList(const ProgramRun& run, const RunActivity& activity)
    : run_(run),
      activity_(activity),
      list_(new QTreeWidget),
      details_(new QTextBrowser),
      diagram_(new DiagramView),
      diagram_area_(new QWidget) {
    list_->setObjectName("run_captures");
    list_->setHeaderLabels(
        {"Capture", "Made by", "Shapes", "Pool", "Replays", "Verdict", "Findings", "Ops", "Rank"});
    for (const int number : {run_pool_column, run_replays_column, run_ops_column, run_rank_column}) {
        list_->headerItem()->setTextAlignment(number, Qt::AlignRight | Qt::AlignVCenter);
    }
    list_->setUniformRowHeights(true);
    list_->setAllColumnsShowFocus(true);
    list_->setExpandsOnDoubleClick(false);
    list_->header()->setStretchLastSection(false);
    list_->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    list_->header()->setSectionResizeMode(run_source_column, QHeaderView::Stretch);
    list_->setContextMenuPolicy(Qt::ActionsContextMenu);
    details_->setObjectName("run_details");
    details_->setOpenLinks(false);
    details_->document()->setDocumentMargin(10);
    addWidget(list_);
    column(scrolling_content(diagram_area_), 0, 0)->addWidget(diagram_);
    auto* finding = new QSplitter(Qt::Vertical);
    finding->addWidget(details_);
    finding->addWidget(diagram_area_);
    finding->setSizes({4000, 6000});
    addWidget(finding);
    setSizes({6200, 3800});
    setFocusProxy(list_);
    list_->setAccessibleName("A run's captures");
    mark_as_panel(list_);
    mark_as_panel(details_);
    on_theme_change(this, [this] { show_details(false); });

    QAction* open = list_->addAction("Open", this, &RunList::activate);
    open->setShortcuts({Qt::Key_Return, Qt::Key_Enter});
    open->setShortcutContext(Qt::WidgetShortcut);
    list_->addAction("Open in Editor", this, [this] {
        edit(shown_finding() != nullptr ? user_frame(shown_finding()->stack) : nullptr);
    });
    connect(list_, &QTreeWidget::itemDoubleClicked, this, &RunList::activate);
    connect(list_, &QTreeWidget::currentItemChanged, this, [this] {
        user_chose_ = true;
        show_details(false);
        Q_EMIT current_changed();
    });
    connect(details_, &QTextBrowser::anchorClicked, this, &RunList::follow_link);
    connect(&run, &ProgramRun::replaced, list_, [this] {
        const QSignalBlocker quiet(list_);
        list_->clear();
        user_chose_ = false;
    });
    connect(&run, &ProgramRun::report_changed, this, &RunList::refresh);
    connect(&activity, &RunActivity::changed, this, &RunList::refresh);
    connect(&run, &ProgramRun::state_changed, this, [this] {
        details_->setPlaceholderText(!run_.report().captures.empty() ? "Choose a capture. Enter opens it."
                                     : run_.running() ? "Captures are listed as the program makes them."
                                                      : "There are no captures.");
    });
}

void RunList::refresh() {
    const RunReport& report = run_.report();
    const QSignalBlocker quiet(list_);
    set_row_count(list_->invisibleRootItem(), std::ssize(report.captures) + 1);
    QTreeWidgetItem* own = list_->topLevelItem(0);
    own->setText(run_name_column, "The program");
    own->setHidden(report.findings.empty());
    fill_finding_rows(own, report.findings, true);
    for (int index = 0; index < std::ssize(report.captures); ++index) {
        fill_capture_row(list_->topLevelItem(index + 1), report.captures[index]);
        fill_graph_columns(list_->topLevelItem(index + 1), report.captures[index], activity_.graph_of(index));
    }
    list_->setColumnHidden(run_rank_column,
                           std::ranges::all_of(report.captures, [](const ReportedCapture& capture) {
                               return capture.rank == 0;
                           }));
    if (!user_chose_ || list_->currentItem() == nullptr) {
        const auto bad = std::ranges::find_if(report.captures, needs_attention);
        // What went wrong between ranks is why their captures failed.
        const bool job_failed = !report.findings.empty() && is_job_finding(report.findings.front()) &&
                                report.findings.front().severity == Severity::error;
        list_->setCurrentItem(bad != report.captures.end() && !job_failed
                                  ? list_->topLevelItem(static_cast<int>(bad - report.captures.begin()) + 1)
                              : report.findings.empty() ? list_->topLevelItem(1)
                                                        : own->child(0));
    }
    show_details(false);
    Q_EMIT current_changed();
}

void RunList::select(int capture, int finding) {
    QTreeWidgetItem* const holder = list_->topLevelItem(capture + 1);
    list_->setCurrentItem(finding == no_id ? holder : holder->child(finding));
}

RunList::Choice RunList::chosen() const {
    const QModelIndex index = list_->currentIndex();
    return index.parent().isValid() ? Choice{index.parent().row() - 1, index.row()}
           : index.isValid()        ? Choice{index.row() - 1}
                                    : Choice();
}

const Finding* RunList::shown_finding() const {
    const auto [capture, finding] = chosen();
    const std::vector<Finding>& findings =
        capture == no_id ? run_.report().findings : run_.report().captures[capture].findings;
    return findings.empty() ? nullptr : &findings[std::max(finding, 0)];
}

void RunList::show_details(bool with_library_frames) {
    QString text;
    if (const int capture = chosen().capture; capture != no_id) {
        text = "<p style='margin:0 0 7px 0'><a href='open:'>Open " +
               html(run_.report().captures[capture].file.filename().string()) + "</a>" +
               (shown_finding() == nullptr ? ". It has no findings.</p>" : "</p>") +
               kept_replays_html(run_.report().captures[capture]);
    }
    diagram_->set_finding(shown_finding());
    diagram_area_->setVisible(!diagram_->is_empty());
    if (const Finding* finding = shown_finding()) {
        text += finding_html(with_source_line(*finding, run_.folder() / run_report_name), *finding,
                             with_library_frames);
    }
    if (std::exchange(details_html_, text) != text) {
        details_->setHtml(text);
    }
}

void RunList::activate() {
    user_chose_ = true;
    if (const auto [capture, finding] = chosen(); capture != no_id) {
        Q_EMIT capture_chosen(capture, finding);
    } else if (finding != no_id) {
        edit(user_frame(shown_finding()->stack));
    }
}

void RunList::follow_link(const QUrl& link) {
    const int index = link.path().toInt();
    if (link.scheme() == "open") {
        activate();
    } else if (link.scheme() == "replay") {
        user_chose_ = true;
        Q_EMIT replay_chosen(chosen().capture, link.path().toLongLong(), 0);
    } else if (link.scheme() == "unfold") {
        show_details(true);
    } else if (link.scheme() == "consequence") {
        const Consequence& consequence = shown_finding()->consequences[index];
        const Frame place{consequence.file, consequence.line};
        edit(&place);
    } else {
        edit(&shown_finding()->stack[index]);
    }
}

void RunList::edit(const Frame* place) {
    if (const QString error = place != nullptr ? open_in_editor(*place) : QString(); !error.isEmpty()) {
        Q_EMIT failed(error);
    }
}

}  // namespace graphstep
