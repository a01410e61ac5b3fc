#include "views/watches/watches_panel.h"

#include <QHeaderView>

#include "core/analysis/dependencies.h"
#include "core/base/text.h"
#include "core/debugger/geometry.h"
#include "core/trace/describe.h"
#include "views/theme/elided.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/values/figures.h"

namespace graphstep {
namespace {

enum WatchColumn { watch_column, state_column, first_figure_column };
/// All but the count of zeros.
constexpr int watched_figures = 6;
constexpr int widest_value = 400;

}  // namespace

WatchesPanel::WatchesPanel(Session& session) : session_(session), watches_(session.watches().entries()) {
    setObjectName("watches");
    setUniformRowHeights(true);
    setAccessibleName("Watches");
    set_empty_hint(this,
                   "A watch follows one tensor as you step, and across replays. Choose a tensor in the "
                   "inspector, then use {watch}. The console can add an expression.");
    QStringList titles{"Watch", "Value"};
    std::copy_n(figure_names.begin(), watched_figures, std::back_inserter(titles));
    setHeaderLabels(titles);
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    setTextElideMode(Qt::ElideMiddle);
    add_remove_action(this, [this] {
        session_.watches().remove(indexOfTopLevelItem(
            currentItem()->parent() != nullptr ? currentItem()->parent() : currentItem()));
    });

    connect(&session.watches(), &WatchList::changed, this, &WatchesPanel::list_watches);
    connect(&session, &Session::selection_changed, this, &WatchesPanel::refresh);
    connect(&session, &Session::frame_changed, this, &WatchesPanel::refresh);
    connect(&session.playback(), &Playback::replay_changed, this, &WatchesPanel::refresh);
    connect(&session.playback(), &Playback::scenario_changed, this, &WatchesPanel::forget_answers);
    connect(&session.engine(), &ReplayEngine::state_changed, this, &WatchesPanel::forget_answers);
    connect(this, &QTreeWidget::itemActivated, this, &WatchesPanel::go_to);
}

void WatchesPanel::showEvent(QShowEvent* event) {
    QTreeWidget::showEvent(event);
    refresh();
}

void WatchesPanel::pin_inspected() {
    const Inspection& inspection = session_.inspection();
    session_.watches().pin(inspection.tensor_name().toStdString(), session_.node(), inspection.chosen(),
                           inspection.query().slice);
}

void WatchesPanel::add_expression(const QString& expression) {
    session_.watches().add({expression.toStdString(), expression.toStdString()});
}

void WatchesPanel::list_watches() {
    clear();
    for (const Watch& watch : watches_) {
        auto* item = new QTreeWidgetItem(this, {qt(watch.name), watch.is_lost() ? "no longer fits" : ""});
        item->setToolTip(
            watch_column,
            tooltip(qt(watch.name + (watch.expression.empty()
                                         ? "\n" + watch.anchor.role + " of " + watch.anchor.node.name
                                         : ""))));
        set_text_color(item, state_column, &Colors::warning);
        item->setExpanded(true);
    }
    evaluated_at_.reset();
    refresh();
}

void WatchesPanel::evaluate_expressions() {
    EvaluateRequest request{{}, session_.playback().replay(), session_.op(), session_.frame()};
    for (const Watch& watch : watches_) {
        watch.expression.empty() ? void() : request.expressions.push_back(watch.expression);
    }
    const std::tuple place(request.replay, request.op, request.frame);
    if (request.expressions.empty() || std::exchange(evaluated_at_, place) == place) {
        return;
    }
    const auto show = [this, expressions = request.expressions](
                          const std::function<Evaluation(std::size_t)>& answer_to) {
        for (int row = 0; row < std::ssize(watches_); ++row) {
            const auto asked = std::ranges::find(expressions, watches_[row].expression);
            if (asked != expressions.end()) {
                const Evaluation value = answer_to(asked - expressions.begin());
                QTreeWidgetItem* const item = topLevelItem(row);
                show_figures(item, value.statistics);
                item->setText(state_column,
                              value.has_failed ? "no value here"
                              : !value.statistics
                                  ? elided(fontMetrics(), qt_line(value.text), Qt::ElideRight, widest_value)
                              : value.statistics->elements() == 1 ? qt(value.statistics->worst_text)
                                                                  : qt(shape_text(value.statistics->sizes)));
                item->setToolTip(state_column, tooltip(qt(value.text)));
                set_text_color(item, state_column, value.has_failed ? &Colors::warning : &Colors::ink);
            }
        }
    };
    show([](std::size_t /*index*/) { return Evaluation{"…"}; });
    session_.playback().request(request, this, [this, show, place](const auto& answer) {
        if (evaluated_at_ == place) {
            show([&](std::size_t index) {
                return index < answer.result.size() ? answer.result[index] : Evaluation{answer.error, true};
            });
        }
    });
}

void WatchesPanel::show_figures(QTreeWidgetItem* item, const std::optional<TensorStatistics>& statistics) {
    const auto figures = figure_texts(statistics.value_or(TensorStatistics()));
    for (int figure = 0; figure < watched_figures; ++figure) {
        item->setText(first_figure_column + figure, statistics ? figures.at(figure) : "");
    }
    set_text_color(item, first_figure_column + nan_figure,
                   statistics && statistics->nans > 0 ? &Colors::error : &Colors::ink);
}

void WatchesPanel::forget_answers() {
    evaluated_at_.reset();
    answers_.clear();
    requested_.clear();
    refresh();
}

void WatchesPanel::refresh() {
    if (!isVisible() || session_.node() == no_id) {
        return;
    }
    const int replays = session_.playback().scenario().replays;
    needed_.clear();
    for (int index = 0; const Watch& watch : watches_) {
        QTreeWidgetItem* item = topLevelItem(index++);
        if (watch.node == no_id) {
            continue;
        }
        show_now(watch, item);
        const int rows = replays > 1 ? replays : 0;
        while (item->childCount() > rows) {
            delete item->child(rows);
        }
        for (TensorQuery query{0, watch.pinned.position, watch.pinned.tensor, watch.pinned.slice};
             query.replay < rows; ++query.replay) {
            show_query(query, query.replay < item->childCount() ? item->child(query.replay)
                                                                : new QTreeWidgetItem(item, {QString()}));
            item->child(query.replay)
                ->setText(watch_column,
                          qt("as pinned, in " + replay_name(session_.playback().scenario(), query.replay)));
        }
    }
    fetch_missing();
    evaluate_expressions();
}

void WatchesPanel::show_now(const Watch& watch, QTreeWidgetItem* item) {
    const Run& run = session_.document()->run();
    TensorQuery query = watch.pinned;
    query.replay = session_.playback().replay();
    const OpId now = std::min(session_.op() + 1, watch.lifetime.last);
    const Tensor& whole = run.tensors[query.tensor];
    const OpId producer = producer_of(run, slice_of(whole, parse_slice(query.slice, whole.sizes)), now);
    if (now < watch.lifetime.first ||
        (producer == no_id && run.storage_of(query.tensor).origin == StorageOrigin::created)) {
        for (int column = state_column; column < columnCount(); ++column) {
            item->setText(column, column == state_column ? "not computed yet" : "");
        }
        set_text_color(item, state_column, &Colors::warning);
        return;
    }
    // The values are the same from their last write on, so they are asked for once.
    query.position = producer + 1;
    for (const Edit& edit : session_.playback().scenario().edits) {
        if (edit.target.replay == query.replay && edit.target.position <= now) {
            query.position = std::max(query.position, edit.target.position);
        }
    }
    show_query(query, item);
    if (answers_.contains(query) && !answers_.at(query).error) {
        const QString since = session_.op() >= watch.lifetime.last
                                  ? QString("freed after op %1").arg(watch.lifetime.last - 1)
                              : producer == no_id ? QString("as the replay began")
                                                  : QString("from op %1").arg(producer);
        item->setText(state_column,
                      item->text(state_column) + (item->text(state_column).isEmpty() ? since : ", " + since));
    }
}

void WatchesPanel::show_query(const TensorQuery& query, QTreeWidgetItem* item) {
    needed_.push_back(query);
    const auto answer = answers_.find(query);
    const bool known = answer != answers_.end() && !answer->second.error;
    const TensorStatistics statistics = known ? answer->second.statistics : TensorStatistics();
    show_figures(item, known ? std::optional(statistics) : std::nullopt);
    set_text_color(item, state_column, known ? &Colors::ink : &Colors::warning);
    QStringList words;
    if (!known) {
        words.append(answer == answers_.end() ? "…" : "not computed");
    } else if (statistics.elements() == 1) {
        words.append(qt(statistics.worst_text));
    }
    if (known && session_.playback().is_edited_by(query.replay_position())) {
        words.append("what-if");
    }
    item->setText(state_column, words.join(", "));
    item->setToolTip(state_column, known || answer == answers_.end()
                                       ? QString()
                                       : tooltip(qt(answer->second.error.value_or(""))));
}

void WatchesPanel::fetch_missing() {
    std::ranges::sort(needed_);
    std::erase_if(answers_,
                  [&](const auto& answer) { return !std::ranges::binary_search(needed_, answer.first); });
    std::vector<TensorQuery> missing;
    std::ranges::copy_if(needed_, std::back_inserter(missing),
                         [&](const TensorQuery& query) { return !answers_.contains(query); });
    if (std::exchange(requested_, missing) == missing || missing.empty()) {
        return;
    }
    session_.playback().request(WatchRequest{missing}, this, [this, missing](const auto& answer) {
        for (std::size_t index = 0; index < missing.size(); ++index) {
            answers_[missing[index]] =
                index < answer.result.size() ? answer.result[index] : WatchedValue{.error = answer.error};
        }
        refresh();
    });
}

void WatchesPanel::go_to(QTreeWidgetItem* item) {
    QTreeWidgetItem* parent = item->parent();
    const Watch& watch = watches_.at(indexOfTopLevelItem(parent != nullptr ? parent : item));
    if (watch.node == no_id) {
        return;
    }
    session_.navigator().go_to(
        Cursor{parent != nullptr ? parent->indexOfChild(item) : session_.playback().replay(), watch.node});
    session_.inspection().choose(watch.operand);
}

}  // namespace graphstep
