#include "views/tolerance/tolerance_panel.h"

#include <spdlog/fmt/ranges.h>

#include <QLineEdit>
#include <QTreeWidget>

#include <array>

#include "core/analysis/op_errors.h"
#include "core/report/diff_report.h"
#include "views/diff/comparison_chooser.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/tolerance/error_plot.h"

namespace graphstep {
namespace {

QLineEdit* tolerance_edit(const char* name, double value) {
    auto* edit = new QLineEdit(QString::number(value));
    edit->setObjectName(name);
    edit->setFixedWidth(70);
    return edit;
}

std::optional<double> tolerance_in(const QLineEdit* edit) {
    bool is_number = false;
    const double value = edit->text().toDouble(&is_number);
    return is_number && value >= 0 ? std::optional(value) : std::nullopt;
}

}  // namespace

TolerancePanel::TolerancePanel(Session& session)
    : session_(session),
      verdict_(paragraph("heading")),
      reason_(paragraph()),
      rtol_(tolerance_edit("rtol", Tolerance().rtol)),
      atol_(tolerance_edit("atol", Tolerance().atol)),
      plot_(new ErrorPlot),
      table_(new QTreeWidget) {
    verdict_->setObjectName("value_verdict");
    reason_->setObjectName("value_reason");
    table_->setObjectName("output_errors");
    table_->setRootIsDecorated(false);
    set_empty_hint(table_, "Each output is judged here against rtol and atol.");
    table_->setHeaderLabels({"Output", "At this tolerance", "Worst element", "Smallest that passes"});
    QHBoxLayout* top = row(nullptr, 0, 8);
    top->addWidget(plain_label("Compared with"));
    top->addWidget(new ComparisonChooser(session));
    top->addStretch();
    for (QWidget* part :
         std::initializer_list<QWidget*>{plain_label("rtol"), rtol_, plain_label("atol"), atol_}) {
        top->addWidget(part);
    }
    QVBoxLayout* layout = column(scrolling_content(this), 6, 6);
    layout->addLayout(top);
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
    connect(rtol_, &QLineEdit::textChanged, this, &TolerancePanel::check_outputs);
    connect(atol_, &QLineEdit::textChanged, this, &TolerancePanel::check_outputs);
}

void TolerancePanel::refresh() {
    const ComparisonPtr comparison = session_.comparison();
    if (!comparison) {
        show_message(session_.document() && session_.document()->capture.runs.size() == 1
                         ? "This capture has one run. Choose another capture."
                         : "Choose a retrace, or another capture.");
        return;
    }
    const QString other = qt(comparison->other_name());
    if (comparison->within_capture()) {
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
    if (const std::string problem = why_values_cannot_be_compared(comparison->diff); !problem.empty()) {
        show_message("The values cannot be compared: " + qt(problem) + ".");
        return;
    }
    show_message("Replaying both captures…");
    const CompareRequest request{comparison->shown->file, comparison->other->file,
                                 session_.engine().settings.imports,
                                 session_.playback().scenario().runs_kernels};
    session_.engine().request(request, this, [this, comparison, other](const auto& answer) {
        if (comparison == session_.comparison()) {
            answer.is_done()
                ? show_values(answer.result, "this capture against " + other + ", on this one's inputs")
                : show_message("The values cannot be compared: " + qt(answer.error) + ".");
        }
    });
}

void TolerancePanel::show_values(const ValueComparison& values, const QString& opened_file) {
    const Document& document = *session_.document();
    const ValueVerdict verdict = classify_difference(values, document.symbols(), document.run());
    verdict_->setText(
        std::array{"Identical", "Rounding", "A real difference"}.at(static_cast<int>(verdict.kind)) +
        (": " + opened_file));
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
    plot_->show_errors({}, 0, no_id);
    session_.set_op_errors({});
    outputs_.clear();
    check_outputs();
}

void TolerancePanel::check_outputs() {
    table_->clear();
    const std::optional<double> rtol = tolerance_in(rtol_);
    const std::optional<double> atol = tolerance_in(atol_);
    const QIcon passed = icon("good", &Colors::good);
    const QIcon failed = severity_icon(Severity::error);
    for (const OutputError& output : outputs_) {
        const ToleranceResult result = apply_tolerance(output, {rtol.value_or(0), atol.value_or(0)});
        auto* item = new QTreeWidgetItem(
            table_, {qt(output.name), rtol && atol ? qt(outcome_text(output, result)) : "not a tolerance",
                     qt(worst_element_text(output)), qt(smallest_tolerance_text(result))});
        item->setIcon(1, !rtol || !atol ? QIcon() : result.failing == 0 ? passed : failed);
    }
    for (int section = 0; section < table_->columnCount(); ++section) {
        table_->resizeColumnToContents(section);
    }
}

}  // namespace graphstep
