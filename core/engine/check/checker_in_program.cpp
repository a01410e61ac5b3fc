// What a check needs when it runs inside the user's own program.

#include "core/engine/check/checker.h"
#include "core/engine/replay/stored_state.h"
#include "core/engine/values/generator_state.h"
#include "core/trace/describe.h"

namespace graphstep {

void Checker::keep(const Recording& recording) {
    const Run& run = recording.run;
    if (run.kind != RunKind::retrace) {
        kept_ = recording;
        kept_->outputs.clear();
    }
    if (!writer_ && (run.kind != RunKind::warm_up || !run.finished)) {
        unsaved_.emplace(static_cast<int>(capture_.runs.size()) - 1, recording.state);
    }
}

const Recording* Checker::captured() const {
    return kept_ && kept_->run.kind == RunKind::capture && kept_->run.finished ? &*kept_ : nullptr;
}

bool Checker::commit() {
    if (capture_.main_run == no_id) {
        return false;
    }
    if (const int captured = capture_.captured_run(); captured != no_id) {
        capture_.options.retraces = static_cast<int>(capture_.runs.size()) - captured - 1;
    }
    conclude(&program_);
    writer_->commit(capture_);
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

void Checker::add_error(Finding finding) {
    capture_.verdict = capture_.verdict == Verdict::failed ? Verdict::failed : Verdict::not_replayable;
    capture_.findings.insert(capture_.findings.begin(), std::move(finding));
}

// A check replays from saved generator states, but a prepared model draws from the generators as they stand.
void Checker::report_reseeding() {
    if (options().maker != Maker::prepare || captured() == nullptr || failure_) {
        return;
    }
    const Run& run = kept_->run;
    const std::vector<at::Generator>& generators = kept_->generators;
    const auto retrace = unsaved_.find(capture_.captured_run() + 1);
    const auto op = std::ranges::find_if(run.ops, [&](const Op& drawing) {
        const int entry = drawing.generator;
        return entry != no_id &&
               (std::ranges::find(generators, generators[entry]) - generators.begin() < entry ||
                (retrace != unsaved_.end() && entry < std::ssize(retrace->second.generators) &&
                 same_state(kept_->state.generators[entry], retrace->second.generators[entry])));
    });
    if (op == run.ops.end()) {
        return;
    }
    add_error(
        {.rule = "reseeded-generator",
         .message =
             fmt::format("{} draws from a generator that the call has seeded or rewound. A replay would "
                         "not do that, and would draw other numbers.",
                         op_name(capture_.symbols, *op)),
         .fix =
             "Seed outside the model. If a checkpoint rewinds it, keep dropout out of the checkpointed code.",
         .module = module_path(capture_.symbols, run, op->call),
         .stack = capture_.symbols.frames_of(source_stack(run, *op)),
         .run = capture_.captured_run(),
         .op = static_cast<OpId>(op - run.ops.begin())});
}

void Checker::save(const std::filesystem::path& file) const {
    save_capture(file, capture_, gpu_fault() ? std::map<int, RunState>() : unsaved_);
}

}  // namespace graphstep
