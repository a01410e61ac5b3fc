#include "core/analysis/rules/variation.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <functional>

#include "core/analysis/rules/variation_reports.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using SiteKind = HazardSite::Kind;

/// A site whose outcome was not the same in the two runs, or could not be seen.
struct Suspect {
    HazardSite* site;
    /// Where, in each run, it first made a difference.
    OpId left;
    OpId right;
};

bool touches_device(const Run& run, const Op& op) {
    bool found = false;
    for (const auto* values : {&op.arguments, &op.results}) {
        for_each_tensor(*values, [&](const TensorRef& tensor) {
            found |= !tensor.on_host && !run.storage_of(tensor.id).on_host;
        });
    }
    return found ||
           std::ranges::any_of(op.reads, [&](StorageId storage) { return !run.storages[storage].on_host; });
}

/// The first op of the range that a graph would notice the absence of.
OpId first_significant(RunRef side, OpRange range) {
    for (OpId op = range.first; op < range.end; ++op) {
        if (touches_device(side.run(), side.op(op)) && op_name(side.symbols(), side.op(op)) != "detach") {
            return op;
        }
    }
    return no_id;
}

/// Walks one diff from its start, so that a cause is met before what follows from it.
class Explainer {
public:
    Explainer(Inquiry& inquiry, const RunDiff& diff, std::vector<HazardSite>& sites,
              VariationReports& reports, Finding* stale_state)
        : inquiry_(inquiry),
          diff_(diff),
          sites_(sites),
          reports_(reports),
          stale_state_(stale_state),
          is_warm_up_(diff.right.index < diff.left.index) {
        for (HazardSite& site : sites) {
            suspect(site);
        }
        std::ranges::stable_sort(suspects_, std::greater(), &Suspect::left);
    }

    void explain() {
        for (const Hunk& hunk : diff_.hunks) {
            if (hunk.kind == Hunk::Kind::structure) {
                explain_structure(hunk);
            } else if (hunk.kind != Hunk::Kind::equal && !is_warm_up_) {
                for (OpId op = hunk.left.first; op < hunk.left.end; ++op) {
                    explain_pair(op);
                }
            }
        }
    }

private:
    /// Where what follows from the latest cause goes.
    using Sink = std::function<void(const Spot&, std::string)>;

    void suspect(HazardSite& site) {
        if (site.overruled && site.kind == SiteKind::read) {
            return;
        }
        std::vector<const HazardSite::Occurrence*> left;
        std::vector<const HazardSite::Occurrence*> right;
        for (const HazardSite::Occurrence& occurrence : site.occurrences) {
            if (occurrence.spot.run == diff_.left.index || occurrence.spot.run == diff_.right.index) {
                (occurrence.spot.run == diff_.left.index ? left : right).push_back(&occurrence);
            }
        }
        for (std::size_t index = 0;
             index < std::min(left.size(), right.size()) && site.kind != SiteKind::upload; ++index) {
            bool differs = !left[index]->is_op || !right[index]->is_op;
            if (!differs) {
                const Op& op = diff_.left.op(left[index]->position);
                const OpChange change = compare_ops(diff_.left.run(), op, diff_.right.run(),
                                                    diff_.right.op(right[index]->position));
                differs =
                    site.kind == SiteKind::read ? change.value || !op.writes.empty() : change.result_shapes;
            }
            if (differs) {
                site.shapes_differed |= site.kind == SiteKind::dynamic_shape;
                suspects_.push_back({&site, left[index]->position, right[index]->position});
                return;
            }
        }
    }

    static Sink sink_for(HazardSite& site) {
        return [&site](const Spot& spot, std::string effect) {
            constexpr std::size_t kept = 32;
            if (site.effects.size() < kept) {
                site.effects.emplace_back(spot, std::move(effect));
            }
        };
    }

    Sink sink_for(Finding& finding) {
        return [this, &finding](const Spot& spot, std::string effect) {
            inquiry_.fold(finding, spot, std::move(effect));
        };
    }

    /// The latest suspect before this point whose value reaches one of the stacks, by the source.
    /// `control` is set if it does so by deciding what runs.
    HazardSite* find_cause(OpId left, OpId right, const std::vector<std::vector<Frame>>& stacks,
                           std::optional<ControlStatement>& control) {
        const auto reaches = [&](const SourceLines& lines) {
            return std::ranges::any_of(
                stacks, [&](const std::vector<Frame>& stack) { return lines.contain_any(stack); });
        };
        for (const Suspect& suspect : suspects_) {
            if (suspect.left > left || suspect.right > right) {
                continue;
            }
            const Influence& influence = suspect.site->influence(inquiry_);
            if (const auto governing =
                    std::ranges::find_if(influence.controls, reaches, &ControlStatement::governs);
                governing != influence.controls.end()) {
                control = *governing;
                return suspect.site;
            }
            if (std::ranges::any_of(influence.uses, reaches)) {
                return suspect.site;
            }
        }
        return nullptr;
    }

    void explain_structure(const Hunk& hunk) {
        std::vector<Spot> spots;
        for (const auto& [side, range] :
             {std::pair(diff_.left, hunk.left), std::pair(diff_.right, hunk.right)}) {
            if (const OpId op = first_significant(side, range); op != no_id) {
                spots.push_back(inquiry_.spot(side.index, op));
            }
        }
        if (spots.empty()) {
            return;
        }
        std::ranges::stable_sort(spots, {}, [&](const Spot& spot) { return inquiry_.place(spot).line; });
        std::vector<std::vector<Frame>> stacks;
        std::ranges::transform(spots, std::back_inserter(stacks),
                               [&](const Spot& spot) { return inquiry_.stack_at(spot); });
        const Spot& spot = spots.front();

        std::optional<ControlStatement> control;
        if (HazardSite* site = find_cause(hunk.left.first, hunk.right.first, stacks, control)) {
            blame_control(*site, control, hunk, spot, stacks.front());
        } else if (is_warm_up_) {
            reports_.warm_up_differs(diff_, hunk, spot);
        } else if (HazardSite* reader = only_feeds_a_read(hunk)) {
            sink_for (*reader)(spot, "runs only when the value is read");
        } else if (follows_from_earlier_cause(spot)) {
            latest_cause_(spot, "runs only sometimes");
        } else {
            latest_cause_ = sink_for(reports_.host_control(diff_, hunk, spot));
        }
    }

    void blame_control(HazardSite& site, std::optional<ControlStatement> control, const Hunk& hunk,
                       const Spot& spot, const std::vector<Frame>& stack) {
        if (site.kind == SiteKind::read && !site.decides) {
            if (!control) {
                // The value picks a module or is passed to a callee, where the source reader does not follow
                // it.
                const Frame place = inquiry_.place(site.first.spot);
                const Frame inner = inquiry_.place(spot);
                control = {place.line,
                           place.function,
                           {place.file, place.line, place.line},
                           hunk.repeats.has_value(),
                           {inner.file, inner.line, inner.line}};
            }
            site.decides = control;
        }
        if (!is_warm_up_) {
            latest_cause_ = sink_for(site);
            if (!control || !control->governs.contain_any(stack) || !control->is_loop) {
                latest_cause_(spot, "runs only sometimes");
            }
        }
    }

    /// Once the runs have parted, backward passes and library code part too, for reasons that cannot be
    /// followed.
    bool follows_from_earlier_cause(const Spot& spot) const {
        return latest_cause_ &&
               (shapes_differ_ || inquiry_.run(spot.run).ops[spot.op].backward ||
                is_installed(inquiry_.place(spot)) || is_optimizer_step(inquiry_.stack_at(spot)));
    }

    /// As in `if step % 10 == 0: print(x.mean())`, where removing the read removes the difference.
    HazardSite* only_feeds_a_read(const Hunk& hunk) {
        if (hunk.left.size() > 0 && hunk.right.size() > 0) {
            return nullptr;
        }
        const auto [side, first] = diff_.first_op(hunk);
        const OpId end = first + std::max(hunk.left.size(), hunk.right.size());
        std::set<StorageId> written;
        for (OpId op = first; op < end; ++op) {
            written.insert(side.op(op).writes.begin(), side.op(op).writes.end());
        }
        const auto escapes = [&](StorageId storage) {
            return side.run().storages[storage].first_op < first ||
                   side.run().storages[storage].origin == StorageOrigin::state;
        };
        const auto read_later = [&](const Op& op) {
            return std::ranges::any_of(op.reads,
                                       [&](StorageId storage) { return written.contains(storage); });
        };
        const auto is_output = [&](const Port& port) {
            return written.contains(side.run().tensors[port.tensor].storage);
        };
        if (std::ranges::any_of(written, escapes) ||
            std::any_of(side.run().ops.begin() + end, side.run().ops.end(), read_later) ||
            std::ranges::any_of(side.run().outputs, is_output)) {
            return nullptr;
        }
        const auto reader = std::ranges::find_if(sites_, [&](const HazardSite& site) {
            return site.kind == SiteKind::read &&
                   std::ranges::any_of(site.occurrences, [&](const HazardSite::Occurrence& read) {
                       return read.spot.run == side.index && read.position >= first &&
                              read.position <= end - (read.is_op ? 1 : 0);
                   });
        });
        return reader == sites_.end() ? nullptr : &*reader;
    }

    void explain_pair(OpId op) {
        const OpId partner = diff_.partners[op];
        const Op& left = diff_.left.op(op);
        const OpChange change =
            compare_ops(diff_.left.run(), left, diff_.right.run(), diff_.right.op(partner));
        if (!touches_device(diff_.left.run(), left) ||
            (!change.operand_shapes && !change.result_shapes && change.constant == no_id)) {
            return;
        }
        const Spot spot = inquiry_.spot(diff_.left.index, op);
        inquiry_.blame_modules(spot);
        if (change.operand_shapes) {
            explain_operand_shapes(spot, partner);
        } else if (change.constant != no_id) {
            explain_constant(spot, partner, change.constant);
        } else if (const auto site = std::ranges::find(
                       suspects_, inquiry_.place(spot),
                       [&](const Suspect& suspect) { return inquiry_.place(suspect.site->first.spot); });
                   site != suspects_.end()) {
            latest_cause_ = sink_for(*site->site);
        } else if (!shapes_differ_) {
            latest_cause_ = sink_for(reports_.unforeseen_shape(diff_, spot));
        }
        shapes_differ_ |= change.operand_shapes || change.result_shapes;
    }

    void explain_operand_shapes(const Spot& spot, OpId partner) {
        if (shapes_differ_) {
            return;
        }
        if (!latest_cause_) {
            latest_cause_ =
                sink_for(stale_state_ != nullptr ? *stale_state_ : reports_.unforeseen_shape(diff_, spot));
        }
        latest_cause_(spot,
                      diff_.describe({Hunk::Kind::shape, {spot.op, spot.op + 1}, {partner, partner + 1}}));
    }

    void explain_constant(const Spot& spot, OpId partner, int argument) {
        const std::string effect =
            diff_.describe({Hunk::Kind::constant, {spot.op, spot.op + 1}, {partner, partner + 1}});
        const Argument& constant = diff_.left.op(spot.op).arguments[argument];
        std::optional<ControlStatement> control;
        if (HazardSite* site = find_cause(spot.op, partner, {inquiry_.stack_at(spot)}, control)) {
            // A truth value reaches a number only through a branch, as in `scale = 2 if x.any() else 1`.
            const std::vector<ControlStatement>& controls = site->influence(inquiry_).controls;
            const TensorId read = site->first.tensor;
            if (!control && !controls.empty() && read != no_id &&
                inquiry_.run(site->first.spot.run).tensors[read].dtype == "bool") {
                control = controls.front();
            }
            if (control && !control->is_loop && site->kind == SiteKind::read && !site->decides) {
                site->decides = control;
            }
            latest_cause_ = sink_for(*site);
            latest_cause_(spot, effect);
        } else if (is_upload(spot)) {
            return;
        } else if (latest_cause_ && ((shapes_differ_ && constant.as<double>() == nullptr) ||
                                     diff_.left.op(spot.op).backward)) {
            latest_cause_(spot, effect);
        } else if (input_shapes_differ(diff_)) {
            // The number may well be a size, and only inputs of one shape can tell.
            if (!latest_cause_) {
                latest_cause_ = sink_for(reports_.unforeseen_shape(diff_, spot, Hunk::Kind::constant));
            }
            latest_cause_(spot, effect);
        } else {
            latest_cause_ = sink_for(reports_.frozen_value(spot, argument));
        }
    }

    bool is_upload(const Spot& spot) const {
        return std::ranges::any_of(sites_, [&](const HazardSite& site) {
            return site.kind == SiteKind::upload && !site.overruled &&
                   inquiry_.place(site.first.spot) == inquiry_.place(spot);
        });
    }

    Inquiry& inquiry_;
    const RunDiff& diff_;
    std::vector<HazardSite>& sites_;
    VariationReports& reports_;
    Finding* stale_state_;
    bool is_warm_up_;
    /// Latest first.
    std::vector<Suspect> suspects_;
    Sink latest_cause_;
    bool shapes_differ_ = false;
};

}  // namespace

void explain_differences(Inquiry& inquiry, std::vector<HazardSite>& sites, Finding* stale_state) {
    VariationReports reports(inquiry);
    // The retrace that parts from the capture soonest shows the first op that runs only sometimes.
    std::vector<const RunDiff*> diffs;
    std::ranges::transform(inquiry.retrace_diffs, std::back_inserter(diffs),
                           [](const RunDiff& diff) { return &diff; });
    std::ranges::stable_sort(diffs, {}, [](const RunDiff* diff) {
        const auto parting = std::ranges::find(diff->hunks, Hunk::Kind::structure, &Hunk::kind);
        return parting == diff->hunks.end() ? std::numeric_limits<OpId>::max() : parting->left.first;
    });
    std::ranges::transform(inquiry.warm_up_diffs, std::back_inserter(diffs),
                           [](const RunDiff& diff) { return &diff; });
    for (const RunDiff* diff : diffs) {
        Explainer(inquiry, *diff, sites, reports, stale_state).explain();
    }
}

}  // namespace graphstep
