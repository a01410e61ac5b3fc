#include "views/provenance/provenance_panel.h"

#include <QHeaderView>
#include <QTreeWidget>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

enum ProvenanceColumn { step_column, element_column, value_column, source_column };

QString element_text(const Document& document, OpId op, TensorId tensor,
                     const std::vector<std::int64_t>& index) {
    return qt_line(document.variables->name_of(tensor, op, index));
}

void mark_non_finite(QTreeWidgetItem* item, ColorRole otherwise) {
    const QString value = item->text(value_column).toLower();
    set_text_color(item, value_column,
                   value.contains("nan") || value.contains("inf") ? &Colors::error : otherwise);
}

}  // namespace

ProvenancePanel::ProvenancePanel(Session& session)
    : session_(session), origin_(paragraph()), list_(new QTreeWidget) {
    origin_->setObjectName("provenance_origin");
    list_->setObjectName("provenance");
    list_->setAccessibleName("Where the value comes from");
    list_->setUniformRowHeights(true);
    list_->setExpandsOnDoubleClick(false);
    list_->setHeaderLabels({"Comes from", "Element", "Value", "Line"});
    list_->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    set_empty_hint(
        list_,
        "The ops that produced one element are listed here, back to an input. Mark an element in the "
        "inspector, then use {provenance}.");
    QVBoxLayout* layout = column(this, 4, 4);
    layout->addWidget(origin_);
    layout->addWidget(list_, 1);
    connect(&session.playback(), &Playback::scenario_changed, this, [this] {
        if (!is_changing_scenario_ && (session_.playback().scenario().inputs != scenario_.inputs ||
                                       session_.playback().scenario().edits != scenario_.edits)) {
            forget();
        }
    });
    connect(&session, &Session::document_changed, this, &ProvenancePanel::forget);
    connect(list_, &QTreeWidget::currentItemChanged, this, &ProvenancePanel::go_to);
    connect(list_, &QTreeWidget::itemActivated, this, &ProvenancePanel::follow_operand);
    forget();
}

void ProvenancePanel::forget() {
    is_changing_scenario_ = false;
    provenance_ = {};
    const QSignalBlocker quiet(list_);
    list_->clear();
    origin_->clear();
    origin_->hide();
}

void ProvenancePanel::follow_inspected_element() {
    list_->setFocus();
    scenario_ = session_.playback().scenario();
    follow({session_.inspection().op_query(), *session_.inspection().element_index()}, 0);
}

void ProvenancePanel::follow(const ProvenanceRequest& request, std::size_t kept_steps) {
    provenance_.steps.resize(kept_steps);
    provenance_.origin = "Following the value back… Esc interrupts.";
    show_steps();
    session_.playback().request(request, this, [this](const auto& answer) {
        std::ranges::copy(answer.result.steps, std::back_inserter(provenance_.steps));
        provenance_.origin =
            answer.is_done() ? answer.result.origin : "It was not followed: " + answer.error + ".";
        show_steps();
    });
}

void ProvenancePanel::show_steps() {
    const Document& document = *session_.document();
    const QSignalBlocker quiet(list_);
    list_->clear();
    const auto replay_of = [&](const ProvenanceStep& step) {
        return step.kept_replay > 0 ? fmt::format("replay {}", step.kept_replay)
                                    : replay_name(scenario_, step.replay);
    };
    const bool crosses_replays = !provenance_.steps.empty() &&
                                 replay_of(provenance_.steps.front()) != replay_of(provenance_.steps.back());
    for (const ProvenanceStep& step : provenance_.steps) {
        const Frame* const place = RunRef{&document.capture, document.capture.main_run}.place(step.op);
        auto* item = new QTreeWidgetItem(
            list_, {qt((crosses_replays ? replay_of(step) + ", " : "") +
                       op_text(document.symbols(), document.run(), step.op)),
                    element_text(document, step.op, step.tensor, step.index), qt(step.value),
                    place == nullptr ? QString() : qt(place->short_location())});
        mark_non_finite(item, &Colors::ink);
        for (const Contribution& operand : step.contributions) {
            auto* child = new QTreeWidgetItem(
                item, {qt(operand.role), element_text(document, step.op, operand.tensor, operand.index),
                       qt(operand.value)});
            child->setToolTip(step_column, "Enter or a double click follows this operand instead");
            set_text_color(child, step_column, &Colors::muted);
            set_text_color(child, element_column, &Colors::muted);
            mark_non_finite(child, &Colors::muted);
        }
        item->setExpanded(&step == &provenance_.steps.back());
    }
    origin_->setText(qt(provenance_.origin));
    origin_->show();
}

void ProvenancePanel::show_replay_of(const ProvenanceStep& step, const std::function<void()>& then) {
    Playback& playback = session_.playback();
    Scenario wanted = scenario_;
    if (step.replay == no_id) {
        wanted.inputs = {.kept_replays = {step.kept_replay}};
        wanted.replays = 1;
        wanted.edits.clear();
    }
    const auto arrive = [&playback, then, replay = std::max(step.replay, 0)] {
        playback.set_replay(replay);
        then();
    };
    if (playback.scenario().inputs == wanted.inputs) {
        return arrive();
    }
    is_changing_scenario_ = true;
    playback.change(
        [&](Scenario& scenario) {
            std::tie(scenario.inputs, scenario.replays, scenario.edits) =
                std::tie(wanted.inputs, wanted.replays, wanted.edits);
        },
        this,
        [this, arrive](const QString& objection) {
            is_changing_scenario_ = false;
            objection.isEmpty() ? arrive() : Q_EMIT session_.failed(sentence(objection));
        });
}

void ProvenancePanel::go_to(const QTreeWidgetItem* item) {
    if (item == nullptr) {
        return;
    }
    const QModelIndex index = list_->indexFromItem(item);
    const bool is_operand = index.parent().isValid();
    const ProvenanceStep step = provenance_.steps.at((is_operand ? index.parent() : index).row());
    const Contribution element =
        is_operand ? step.contributions.at(index.row()) : Contribution{"", step.tensor, step.index};
    show_replay_of(step, [this, op = step.op, element, is_operand] {
        session_.navigator().go_to_tensor(op, element.tensor, !is_operand);
        if (session_.inspection().query().tensor == element.tensor) {
            session_.inspection().set_element_index(element.index);
        }
    });
}

void ProvenancePanel::follow_operand(const QTreeWidgetItem* item) {
    const QModelIndex index = list_->indexFromItem(item);
    if (!index.parent().isValid()) {
        return go_to(item);
    }
    const std::size_t row = index.parent().row();
    const ProvenanceStep step = provenance_.steps.at(row);
    const Contribution operand = step.contributions.at(index.row());
    show_replay_of(step, [this, step, operand, row] {
        follow({{std::max(step.replay, 0), step.op, operand.tensor},
                operand.index,
                step.replay == no_id ? step.kept_replay : 0},
               row + 1);
    });
}

}  // namespace graphstep
