#include "views/timeline/selection_panel.h"

#include <ranges>

#include "core/export/trace_report.h"
#include "views/session/background.h"
#include "views/timeline/slice_table.h"

namespace graphstep {
namespace {

Table selection_table(const Arrangement& arrangement, std::optional<Interval> range) {
    Table table = range_table(arrangement, range.value_or(arrangement.extent()));
    if (!range) {
        table.title = "Everything. Drag across the timeline to select a range.";
        // Ranks are alike, and their captions would crowd out their times.
        const std::size_t told = arrangement.files.front()->stacked ? 1 : arrangement.files.size();
        for (const TimelinePtr& file : arrangement.files | std::views::take(told) | std::views::reverse) {
            table.notes.insert(table.notes.begin(),
                               file->title + ": " + file->caption +
                                   (file->origins.empty() ? " " + counts_sentence(*file) : ""));
        }
    }
    return table;
}

}  // namespace

SelectionPanel::SelectionPanel(TimelineState& state) : TablePanel("selection"), state_(state) {
    connect(&state, &TimelineState::selection_changed, this, &SelectionPanel::refresh);
    connect(&state, &TimelineState::arranged, this, &SelectionPanel::refresh);
    connect(this, &TablePanel::row_chosen, this, [this](const QString& /*title*/, const QString& name) {
        if (!state_.pick()) {
            state_.find(name);
        }
    });
}

void SelectionPanel::showEvent(QShowEvent* /*event*/) {
    refresh();
}

void SelectionPanel::refresh() {
    stale_ = true;
    if (!isVisible() || state_.opened_files().empty()) {
        return show_table({});
    }
    if (state_.pick()) {
        return show_table(slice_table(state_.arrangement(), *state_.pick(), state_.neighbours()));
    }
    if (std::exchange(summing_, true)) {
        return;
    }
    stale_ = false;
    const auto take = [this](Table table) {
        summing_ = false;
        stale_ ? refresh() : show_table(std::move(table));
    };
    in_background(
        this,
        [arrangement = state_.shared_arrangement(), range = state_.range()] {
            return selection_table(*arrangement, range);
        },
        take, [take](const QString& error) { take({error.toStdString()}); });
}

}  // namespace graphstep
