#include "core/rules/run_differences.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <functional>

#include "core/rules/difference_reports.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using SiteKind = SyncSite::Kind;

/// A site whose outcome was not the same in the two runs, or could not be seen.
struct Suspect {
    SyncSite* site;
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
class DifferenceExplainer {
public:
    DifferenceExplainer(RuleContext& context, const RunDiff& diff, std::vector<SyncSite>& sites,
                        DifferenceReports& reports, Finding* stale_state)
        : context_(context),
          diff_(diff),
          sites_(sites),
          reports_(reports),
          stale_state_(stale_state),
          is_warm_up_(diff.right.index < diff.left.index) {
        for (SyncSite& site : sites) {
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
    using Sink = std::function<void(const EventLocation&, std::string)>;

    void suspect(SyncSite& site) {
        if (site.overruled && site.kind == SiteKind::read) {
            return;
        }
        std::vector<const SyncSite::Occurrence*> left;
        std::vector<const SyncSite::Occurrence*> right;
        for (const SyncSite::Occurrence& occurrence : site.occurrences) {
            if (occurrence.location.run == diff_.left.index || occurrence.location.run == diff_.right.index) {
                (occurrence.location.run == diff_.left.index ? left : right).push_back(&occurrence);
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

    static Sink sink_for(SyncSite& site) {
        return [&site](const EventLocation& location, std::string effect) {
            constexpr std::size_t kept = 32;
            if (site.effects.size() < kept) {
                site.effects.emplace_back(location, std::move(effect));
            }
        };
    }

    Sink sink_for(Finding& finding) {
        return [this, &finding](const EventLocation& location, std::string effect) {
            context_.fold(finding, location, std::move(effect));
        };
    }

    /// The latest suspect before this point whose value reaches one of the stacks, by the source.
    /// `control` is set if it does so by deciding what runs.
    SyncSite* find_cause(OpId left, OpId right, const std::vector<std::vector<Frame>>& stacks,
                         std::optional<ControlStatement>& control) {
        const auto reaches = [&](const SourceLines& lines) {
            return std::ranges::any_of(
                stacks, [&](const std::vector<Frame>& stack) { return lines.contain_any(stack); });
        };
        for (const Suspect& suspect : suspects_) {
            if (suspect.left > left || suspect.right > right) {
                continue;
            }
            const Influence& influence = suspect.site->influence(context_);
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
        std::vector<EventLocation> locations;
        for (const auto& [side, range] :
             {std::pair(diff_.left, hunk.left), std::pair(diff_.right, hunk.right)}) {
            if (const OpId op = first_significant(side, range); op != no_id) {
                locations.push_back(context_.location(side.index, op));
            }
        }
        if (locations.empty()) {
            return;
        }
        std::ranges::stable_sort(
            locations, {}, [&](const EventLocation& location) { return context_.place(location).line; });
        std::vector<std::vector<Frame>> stacks;
        std::ranges::transform(locations, std::back_inserter(stacks),
                               [&](const EventLocation& location) { return context_.stack_at(location); });
        const EventLocation& location = locations.front();

        std::optional<ControlStatement> control;
        if (SyncSite* site = find_cause(hunk.left.first, hunk.right.first, stacks, control)) {
            blame_control(*site, control, hunk, location, stacks.front());
        } else if (is_warm_up_) {
            reports_.warm_up_differs(diff_, hunk, location);
        } else if (SyncSite* reader = only_feeds_a_read(hunk)) {
            sink_for (*reader)(location, "runs only when the value is read");
        } else if (follows_from_earlier_cause(location)) {
            latest_cause_(location, "runs only sometimes");
        } else {
            latest_cause_ = sink_for(reports_.host_control(diff_, hunk, location));
        }
    }

    void blame_control(SyncSite& site, std::optional<ControlStatement> control, const Hunk& hunk,
                       const EventLocation& location, const std::vector<Frame>& stack) {
        if (site.kind == SiteKind::read && !site.decides) {
            if (!control) {
                // The value picks a module or is passed to a callee, where the source reader does not follow
                // it.
                const Frame place = context_.place(site.first.location);
                const Frame inner = context_.place(location);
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
                latest_cause_(location, "runs only sometimes");
            }
        }
    }

    /// Once the runs have parted, backward passes and library code part too, for reasons that cannot be
    /// followed.
    bool follows_from_earlier_cause(const EventLocation& location) const {
        return latest_cause_ &&
               (shapes_differ_ || context_.run(location.run).ops[location.op].backward ||
                is_installed(context_.place(location)) || is_optimizer_step(context_.stack_at(location)));
    }

    /// As in `if step % 10 == 0: print(x.mean())`, where removing the read removes the difference.
    SyncSite* only_feeds_a_read(const Hunk& hunk) {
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
        const auto reader = std::ranges::find_if(sites_, [&](const SyncSite& site) {
            return site.kind == SiteKind::read &&
                   std::ranges::any_of(site.occurrences, [&](const SyncSite::Occurrence& read) {
                       return read.location.run == side.index && read.position >= first &&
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
        const EventLocation location = context_.location(diff_.left.index, op);
        context_.blame_modules(location);
        if (change.operand_shapes) {
            explain_operand_shapes(location, partner);
        } else if (change.constant != no_id) {
            explain_constant(location, partner, change.constant);
        } else if (const auto site = std::ranges::find(
                       suspects_, context_.place(location),
                       [&](const Suspect& suspect) { return context_.place(suspect.site->first.location); });
                   site != suspects_.end()) {
            latest_cause_ = sink_for(*site->site);
        } else if (!shapes_differ_) {
            latest_cause_ = sink_for(reports_.unforeseen_shape(diff_, location));
        }
        shapes_differ_ |= change.operand_shapes || change.result_shapes;
    }

    void explain_operand_shapes(const EventLocation& location, OpId partner) {
        if (shapes_differ_) {
            return;
        }
        if (!latest_cause_) {
            latest_cause_ = sink_for(stale_state_ != nullptr ? *stale_state_
                                                             : reports_.unforeseen_shape(diff_, location));
        }
        latest_cause_(
            location,
            diff_.describe({Hunk::Kind::shape, {location.op, location.op + 1}, {partner, partner + 1}}));
    }

    void explain_constant(const EventLocation& location, OpId partner, int argument) {
        const std::string effect =
            diff_.describe({Hunk::Kind::constant, {location.op, location.op + 1}, {partner, partner + 1}});
        const Argument& constant = diff_.left.op(location.op).arguments[argument];
        std::optional<ControlStatement> control;
        if (SyncSite* site = find_cause(location.op, partner, {context_.stack_at(location)}, control)) {
            // A truth value reaches a number only through a branch, as in `scale = 2 if x.any() else 1`.
            const std::vector<ControlStatement>& controls = site->influence(context_).controls;
            const TensorId read = site->first.tensor;
            if (!control && !controls.empty() && read != no_id &&
                context_.run(site->first.location.run).tensors[read].dtype == "bool") {
                control = controls.front();
            }
            if (control && !control->is_loop && site->kind == SiteKind::read && !site->decides) {
                site->decides = control;
            }
            latest_cause_ = sink_for(*site);
            latest_cause_(location, effect);
        } else if (is_upload(location)) {
            return;
        } else if (latest_cause_ && ((shapes_differ_ && constant.as<double>() == nullptr) ||
                                     diff_.left.op(location.op).backward)) {
            latest_cause_(location, effect);
        } else if (input_shapes_differ(diff_)) {
            // The number may well be a size, and only inputs of one shape can tell.
            if (!latest_cause_) {
                latest_cause_ = sink_for(reports_.unforeseen_shape(diff_, location, Hunk::Kind::constant));
            }
            latest_cause_(location, effect);
        } else {
            latest_cause_ = sink_for(reports_.frozen_value(location, argument));
        }
    }

    bool is_upload(const EventLocation& location) const {
        return std::ranges::any_of(sites_, [&](const SyncSite& site) {
            return site.kind == SiteKind::upload && !site.overruled &&
                   context_.place(site.first.location) == context_.place(location);
        });
    }

    RuleContext& context_;
    const RunDiff& diff_;
    std::vector<SyncSite>& sites_;
    DifferenceReports& reports_;
    Finding* stale_state_;
    bool is_warm_up_;
    /// Latest first.
    std::vector<Suspect> suspects_;
    Sink latest_cause_;
    bool shapes_differ_ = false;
};

}  // namespace

void explain_differences(RuleContext& context, std::vector<SyncSite>& sites, Finding* stale_state) {
    DifferenceReports reports(context);
    // The retrace that parts from the capture soonest shows the first op that runs only sometimes.
    std::vector<const RunDiff*> diffs;
    std::ranges::transform(context.retrace_diffs, std::back_inserter(diffs),
                           [](const RunDiff& diff) { return &diff; });
    std::ranges::stable_sort(diffs, {}, [](const RunDiff* diff) {
        const auto parting = std::ranges::find(diff->hunks, Hunk::Kind::structure, &Hunk::kind);
        return parting == diff->hunks.end() ? std::numeric_limits<OpId>::max() : parting->left.first;
    });
    std::ranges::transform(context.warm_up_diffs, std::back_inserter(diffs),
                           [](const RunDiff& diff) { return &diff; });
    for (const RunDiff* diff : diffs) {
        DifferenceExplainer(context, *diff, sites, reports, stale_state).explain();
    }
}

}  // namespace graphstep
