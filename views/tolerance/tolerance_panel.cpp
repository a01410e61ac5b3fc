#include "views/tolerance/tolerance_panel.h"

#include <spdlog/fmt/ranges.h>

#include <QTreeWidget>

#include <array>

#include "core/analysis/op_errors.h"
#include "core/report/diff_report.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/tolerance/error_plot.h"

namespace graphstep {

TolerancePanel::TolerancePanel(Session& session)
    : session_(session),
      verdict_(paragraph("heading")),
      reason_(paragraph()),
      plot_(new ErrorPlot),
      table_(new QTreeWidget) {
    verdict_->setObjectName("value_verdict");
    reason_->setObjectName("value_reason");
    table_->setObjectName("output_errors");
    table_->setRootIsDecorated(false);
    set_empty_hint(table_, "Each output is judged here against the tolerance in the bar above.");
    table_->setHeaderLabels({"Output", "At the tolerance", "Worst element", "allclose passes at"});
    QVBoxLayout* layout = column(scrolling_content(this), 6, 6);
    layout->addWidget(verdict_);
    layout->addWidget(reason_);
    layout->addWidget(plot_, 3);
    layout->addWidget(table_, 1);

    connect(&session, &Session::comparison_changed, this, &TolerancePanel::refresh);
    connect(&session.playback(), &Playback::scenario_changed, this, [this, allowed = false]() mutable {
        if (!std::exchange(allowed, session_.playback().scenario().runs_kernels) && allowed &&
            session_.comparison()) {
            refresh();
        }
    });
    connect(&session, &Session::selection_changed, this, [this] { plot_->set_current(session_.op()); });
    connect(plot_, &ErrorPlot::op_chosen, &session, &Session::select_op);
    connect(&session, &Session::tolerance_changed, this, &TolerancePanel::check_outputs);
}

void TolerancePanel::refresh() {
    const ComparisonPtr comparison = session_.comparison();
    if (!comparison) {
        show_message("Choose a reference in the bar above.");
        return;
    }
    const QString other = qt(comparison->other_name());
    const Scenario& scenario = session_.playback().scenario();
    const bool is_own_run =
        comparison->within_capture() && comparison->diff.right.index == comparison->diff.left.index;
    if (is_own_run &&
        (scenario.reference != ReferenceKind::replay || scenario.inputs.kept_replays.size() > 1)) {
        return show_message(
            "This reference is compared tensor by tensor. First Mismatch finds the first that differs.");
    }
    if (comparison->within_capture() && !is_own_run) {
        const Capture& capture = comparison->shown->capture;
        const auto check =
            std::ranges::find(capture.replay_checks, comparison->diff.right.index, &ReplayCheck::run);
        if (check == capture.replay_checks.end() || capture.main_run != capture.captured_run()) {
            show_message("The replay was not compared with the model in " + other + ".");
        } else {
            show_values(check->values, "the replay against the model, on the inputs of " + other);
        }
        return;
    }
    if (const std::string problem = why_values_cannot_be_compared(comparison->diff, is_own_run);
        !problem.empty()) {
        show_message("The values cannot be compared: " + qt(problem) + ".");
        return;
    }
    show_message("Replaying both captures…");
    const CompareRequest request{
        comparison->shown->file,
        comparison->other->file,
        session_.engine().settings.imports,
        scenario.runs_kernels,
        is_own_run && !scenario.inputs.kept_replays.empty() ? scenario.inputs.kept_replays.front() : 0,
        is_own_run ? scenario.reference_replay : 0};
    const QString subject = is_own_run
                                ? QString("this replay against replay %1").arg(scenario.reference_replay)
                                : "this capture against " + other + ", on this one's inputs";
    session_.engine().request(request, this, [this, comparison, subject](const auto& answer) {
        if (comparison == session_.comparison()) {
            answer.is_done() ? show_values(answer.result, subject)
                             : show_message("The values cannot be compared: " + qt(answer.error) + ".");
        }
    });
}

void TolerancePanel::show_values(const ValueComparison& values, const QString& subject) {
    const Document& document = *session_.document();
    const ValueVerdict verdict =
        classify_difference(values, document.symbols(), document.run(), &session_.comparison()->diff);
    const QString kind =
        std::array{"Identical", "Rounding", "A real difference"}.at(static_cast<int>(verdict.kind));
    verdict_->setText(kind + ": " + subject);
    Q_EMIT summed_up(kind.toLower());
    reason_->setText(qt(verdict.reason));
    plot_->show_errors(values.ops, document.op_count(),
                       verdict.kind == ValueVerdict::Kind::real ? verdict.op : no_id);
    session_.set_op_errors(errors_by_op(values, session_.comparison()->diff));
    outputs_ = values.outputs;
    check_outputs();
}

void TolerancePanel::show_message(const QString& message) {
    verdict_->setText("Not compared");
    reason_->setText(message);
    Q_EMIT summed_up("not compared");
    plot_->show_errors({}, 0, no_id);
    session_.set_op_errors({});
    outputs_.clear();
    check_outputs();
}

void TolerancePanel::check_outputs() {
    table_->clear();
    const QIcon passed = icon("good", &Colors::good);
    const QIcon failed = severity_icon(Severity::error);
    for (const OutputError& output : outputs_) {
        const ToleranceResult result =
            apply_tolerance(output, {0, session_.tolerance_for(output.dtype) * output.deviation.scale});
        auto* item = new QTreeWidgetItem(
            table_, {qt(output.name), qt(outcome_text(output, result)), qt(worst_element_text(output)),
                     qt(smallest_tolerance_text(result))});
        item->setIcon(1, result.failing == 0 ? passed : failed);
    }
    for (int section = 0; section < table_->columnCount(); ++section) {
        table_->resizeColumnToContents(section);
    }
}

}  // namespace graphstep
