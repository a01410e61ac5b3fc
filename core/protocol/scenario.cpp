#include "core/protocol/scenario.h"

#include <filesystem>
#include <ranges>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {

std::string replay_name(const Scenario& scenario, int replay) {
    const std::vector<std::int64_t>& kept = scenario.inputs.kept_replays;
    if (kept.empty()) {
        return fmt::format("replay {}", replay + 1);
    }
    return replay < std::ssize(kept)
               ? fmt::format("replay {}", kept[replay])
               : fmt::format("repeat {} of replay {}", replay + 1 - std::ssize(kept), kept.back());
}

std::string inputs_text(const Scenario& scenario, const Capture& capture) {
    const InputChoice& inputs = scenario.inputs;
    std::vector<std::string> items;
    if (!inputs.kept_replays.empty()) {
        for (const std::int64_t number : inputs.kept_replays | std::views::take(scenario.replays)) {
            items.push_back(std::to_string(number));
        }
        return fmt::format("the program's replay{} {}", items.size() > 1 ? "s" : "", series_text(items));
    }
    for (const std::filesystem::path file : inputs.files) {
        items.push_back(file.filename());
    }
    return inputs.in_turn   ? "the inputs of the capture and its retraces"
           : !items.empty() ? "the inputs in " + series_text(items)
           : inputs.run != no_id && inputs.run != capture.main_run
               ? "the inputs of " + run_name(capture, inputs.run)
               : "the capture's inputs";
}

void take_kept_replays_in_turn(Scenario& scenario, const Capture& capture) {
    scenario.inputs = {};
    for (const KeptReplay& kept : capture.kept_replays | std::views::take(most_replays)) {
        scenario.inputs.kept_replays.push_back(kept.number);
    }
    scenario.replays = std::max(static_cast<int>(scenario.inputs.kept_replays.size()), 1);
}

bool is_edited_at(const Scenario& scenario, ReplayPosition replay_position) {
    return std::ranges::any_of(
        scenario.edits, [&](const Edit& edit) { return edit.target.replay_position() == replay_position; });
}

void take_calls_in_turn(Scenario& scenario, const Capture& capture) {
    scenario.inputs = {.in_turn = true};
    scenario.replays = static_cast<int>(capture.runs.size()) - capture.main_run;
}

void compare_with_model(Scenario& scenario, const Capture& capture) {
    scenario.reference = ReferenceKind::model;
    if (scenario.inputs == InputChoice()) {
        take_calls_in_turn(scenario, capture);
    }
}

GRAPHSTEP_DEFINE_JSON(InputChoice, run, in_turn, files, revision, kept_replays)
GRAPHSTEP_DEFINE_JSON(Edit, target, value, op)
GRAPHSTEP_DEFINE_JSON(Scenario, inputs, replays, edits, reference, reference_file, reference_revision,
                      budget_bytes, runs_kernels, reference_replay)

}  // namespace graphstep
