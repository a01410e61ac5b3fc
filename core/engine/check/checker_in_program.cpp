// What a check needs when it runs inside the user's own program.

#include "core/engine/check/checker.h"
#include "core/engine/values/generator_state.h"

namespace graphstep {

const Recording* Checker::captured() const {
    return kept_ && kept_->run.kind == RunKind::capture && kept_->run.finished ? &*kept_ : nullptr;
}

bool Checker::evaluate_so_far() {
    if (capture_.main_run == no_id) {
        return false;
    }
    if (const int captured = capture_.captured_run(); captured != no_id) {
        capture_.options.retraces = static_cast<int>(capture_.runs.size()) - captured - 1;
    }
    conclude(&program_);
    return true;
}

void Checker::take_last_run_as_capture() {
    if (capture_.main_run == no_id && kept_) {
        kept_->run = std::move(capture_.runs.back());
        kept_->run.kind = RunKind::capture;
        capture_.runs.pop_back();
        capture_.options.warm_ups = static_cast<int>(capture_.runs.size());
        add_run(*kept_);
    }
}

void Checker::note_changed_result(std::string how) {
    capture_.runs[capture_.captured_run()].events.push_back({HostEventKind::changed_result, std::move(how)});
    session_.evaluate(&program_);
}

// A check replays from saved generator states, but a prepared model draws from the generators as they stand.
void Checker::note_reseeding() {
    if (options().made_by != RecordingSource::prepare || captured() == nullptr || failure_) {
        return;
    }
    const Run& run = kept_->run;
    const std::vector<at::Generator>& generators = kept_->generators;
    const RunState* retrace = session_.kept_state(capture_.captured_run() + 1);
    const auto op = std::ranges::find_if(run.ops, [&](const Op& drawing) {
        const int entry = drawing.generator;
        return entry != no_id &&
               (std::ranges::find(generators, generators[entry]) - generators.begin() < entry ||
                (retrace != nullptr && entry < std::ssize(retrace->generators) &&
                 same_state(kept_->state.generators[entry], retrace->generators[entry])));
    });
    if (op != run.ops.end()) {
        capture_.runs[capture_.captured_run()].events.push_back(
            {.kind = HostEventKind::reseeded_generator, .position = static_cast<OpId>(op - run.ops.begin())});
    }
}

void Checker::save(const std::filesystem::path& file, RecordingSession::Tensors tensors) {
    if (gpu_fault()) {
        session_.drop_kept_states();
    }
    session_.save(file, tensors);
}

}  // namespace graphstep
