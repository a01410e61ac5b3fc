#include "core/protocol/scenario.h"

namespace graphstep {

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

GRAPHSTEP_DEFINE_JSON(InputChoice, run, in_turn, files, revision)
GRAPHSTEP_DEFINE_JSON(Edit, target, value)
GRAPHSTEP_DEFINE_JSON(Scenario, inputs, replays, edits, reference, reference_file, reference_revision,
                      budget_bytes, runs_kernels)

}  // namespace graphstep
