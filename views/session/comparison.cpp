#include "views/session/comparison.h"

#include "core/trace/describe.h"

namespace graphstep {

ComparisonPtr Comparison::make(DocumentPtr shown, DocumentPtr other, std::optional<int> other_run) {
    const RunRef left{&shown->capture, shown->capture.main_run};
    if (left.index == no_id || other_run == no_id) {
        return nullptr;
    }
    std::optional<RunDiff> diff =
        other_run ? diff_runs(left, {&other->capture, *other_run}) : diff_with_differing_run(left);
    return diff ? std::make_shared<Comparison>(std::move(shown), std::move(other), std::move(*diff))
                : nullptr;
}

std::string Comparison::other_name() const {
    return within_capture() ? run_name(other->capture, diff.right.index)
           : other->scratch ? "the previous capture"
                            : other->file.filename().string();
}

OpId Comparison::anchor(const Hunk& hunk) const {
    return hunk.left.size() > 0 ? hunk.left.first
                                : std::min(std::max(hunk.left.first - 1, 0), shown->op_count() - 1);
}

const Hunk* Comparison::change_in(OpRange ops) const {
    for (auto hunk = std::ranges::lower_bound(diff.hunks, ops.first, {},
                                              [](const Hunk& candidate) { return candidate.left.end; });
         hunk != diff.hunks.end() && hunk->left.first <= ops.end; ++hunk) {
        const OpId first = anchor(*hunk);
        if (hunk->kind != Hunk::Kind::equal && first < ops.end &&
            std::max(first + 1, hunk->left.end) > ops.first) {
            return &*hunk;
        }
    }
    return nullptr;
}

}  // namespace graphstep
