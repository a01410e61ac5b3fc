#include "core/engine/replay/stepper.h"

#include "core/base/error.h"

namespace graphstep {
namespace {

/// Running ops for this long is too quick to notice, so checkpoints need be no closer.
constexpr double unnoticed_ns = 2e6;
constexpr double checkpoints_in_a_short_run = 50;
/// Several times what copying one entry of the table of storages takes.
constexpr double copying_ns_a_storage = 100;

double least_spacing(const ReplayPlan& plan) {
    return std::max(std::min(unnoticed_ns, cost_of(plan, {1, 0}) / checkpoints_in_a_short_run),
                    copying_ns_a_storage * static_cast<double>(plan.run().storages.size()));
}

}  // namespace

Stepper::Stepper(ReplayHooks hooks)
    : hooks_(std::move(hooks)), current_(first_position()), checkpoints_(current_) {}

Replayer Stepper::first_position() const {
    Replayer start = hooks_.begin(0, nullptr);
    if (hooks_.arrive) {
        hooks_.arrive({}, start);
    }
    return start;
}

void Stepper::change_hooks(ReplayHooks hooks, ReplayPosition from) {
    hooks_ = std::move(hooks);
    failure_.reset();
    if (from == ReplayPosition()) {
        checkpoints_ = Checkpoints(first_position());
    }
    checkpoints_.drop_from(from);
    if (now_ >= from) {
        restore(now_);
    }
}

void Stepper::set_budget(std::int64_t bytes) {
    // The rest is left for the holes that the allocator cannot give back.
    budget_bytes_ = bytes - bytes / 20;
    checkpoints_.trim(budget_bytes_, current_, focus_);
}

void Stepper::restore(ReplayPosition at_most) {
    const auto [replay_position, checkpoint] = checkpoints_.before(at_most);
    current_ = *checkpoint;
    now_ = replay_position;
    checkpoints_.trim(budget_bytes_, current_, focus_);
}

void Stepper::advance() {
    if (current_.at_end()) {
        current_ = hooks_.begin(now_.replay + 1, &current_);
        now_ = {now_.replay + 1, 0};
    } else {
        // Room is made first: what the op frees, or copies in order to write it, stays with the checkpoints.
        const IdList& writes = current_.plan().run().ops[now_.position].writes;
        std::vector<StorageId> leaving(writes.begin(), writes.end());
        if (now_.position > 0) {
            std::ranges::copy(current_.plan().dying_after(now_.position - 1), std::back_inserter(leaving));
        }
        checkpoints_.trim(budget_bytes_, current_, focus_, leaving);
        try {
            current_.step();
        } catch (const ReplayError& error) {
            failure_.emplace(error, now_.replay);
            restore(now_);
            throw ReplayFailure(*failure_);
        } catch (const InputError&) {
            restore(now_);
            throw;
        }
        ++now_.position;
        ++ops_run_;
    }
    if (hooks_.arrive) {
        hooks_.arrive(now_, current_);
    }
}

const Replayer& Stepper::seek(ReplayPosition target, const ReportProgress& progress) {
    focus_ = target;
    return peek(target, progress);
}

const Replayer& Stepper::peek(ReplayPosition target, const ReportProgress& progress) {
    if (failure_ && target > ReplayPosition{failure_->replay, failure_->op}) {
        throw ReplayFailure(*failure_);
    }
    const ReplayPosition nearest = checkpoints_.before(target).first;
    if (now_ > target || now_ < nearest) {
        restore(target);
    }
    const ReplayPlan& plan = current_.plan();
    const double spacing = least_spacing(plan);
    const double start = cost_of(plan, now_);
    const double end = cost_of(plan, target);
    double last_saved = cost_of(plan, nearest);
    while (now_ < target) {
        if (now_.replay == target.replay && current_.at_end()) {
            throw InputError("there is no op {}", target.position);
        }
        advance();
        // They close up towards the target, where the next steps back will go.
        const double reached = cost_of(plan, now_);
        if (reached - last_saved >= std::max(spacing, std::min((end - reached) / 2, widest_gap(plan)))) {
            checkpoints_.add(now_, current_);
            last_saved = reached;
        }
        progress("Replaying", std::clamp((reached - start) / (end - start + 1), 0.0, 1.0));
    }
    checkpoints_.trim(budget_bytes_, current_, focus_);
    return current_;
}

}  // namespace graphstep
