#include "core/rules/stale_state.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "core/analysis/dependencies.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// The run in which a block of memory was made or passed in.
struct Creation {
    int run;
    StorageId storage;
};

/// "blocks.0.cache[1]" is assigned as "cache".
std::string variable_of(const std::string& name) {
    const std::string plain = name.substr(0, name.find('['));
    return plain.substr(plain.rfind('.') + 1);
}

class StaleStateRule {
public:
    explicit StaleStateRule(RuleContext& context) : context_(context) {
        for (int index = 0; index < std::ssize(context.capture.runs); ++index) {
            const Run& run = context.run(index);
            for (StorageId id = 0; id < std::ssize(run.storages); ++id) {
                if (run.storages[id].origin != StorageOrigin::state && run.storages[id].identity != 0) {
                    creations_.try_emplace(run.storages[id].identity, Creation{index, id});
                }
            }
            for (const HostEvent& event : run.events) {
                if (event.kind == HostEventKind::rebind && event.tensor != no_id) {
                    rebindings_.try_emplace(run.storage_of(event.tensor).identity,
                                            context.location(index, event), event.detail);
                }
            }
        }
    }

    Finding* report() {
        std::vector<Reader> readers;
        for (const RunDiff& diff : context_.retrace_diffs) {
            find_rebound(diff, readers);
        }
        // The run in which the assignment was traced gives the best line, and the same state must not get
        // two.
        std::ranges::stable_partition(
            readers, [&](const Reader& reader) { return rebindings_.contains(reader.identity); });
        std::set<std::tuple<StackId, OperatorId, int>> covered;
        for (const Reader& reader : readers) {
            const std::tuple key(reader.location.stack,
                                 context_.run(reader.location.run).ops[reader.location.op].operator_id,
                                 reader.argument);
            if (covered.insert(key).second || rebindings_.contains(reader.identity)) {
                report_rebound(reader);
            }
        }
        find_cached();
        return first_;
    }

private:
    /// An op of a retrace that uses other memory than the capture would.
    struct Reader {
        EventLocation location;
        int argument;
        std::int64_t identity;
    };

    void find_rebound(const RunDiff& diff, std::vector<Reader>& readers) {
        const Run& run = diff.right.run();
        std::vector<OpId> partners(run.ops.size(), no_id);
        for (OpId op = 0; op < std::ssize(diff.partners); ++op) {
            if (diff.partners[op] != no_id) {
                partners[diff.partners[op]] = op;
            }
        }
        // Only a storage's first use says whether it was rebound; later ones may be views by a changing
        // index.
        for (StorageId id = 0; id < std::ssize(run.storages); ++id) {
            const Storage& storage = run.storages[id];
            if (storage.origin != StorageOrigin::state || storage.on_host || storage.first_op == no_id ||
                !uses_values(run, id)) {
                continue;
            }
            const Op& op = run.ops[storage.first_op];
            const auto creation = creations_.find(storage.identity);
            const bool made_since_capture =
                creation != creations_.end() && creation->second.run >= context_.captured;
            for (int argument = 0; argument < std::ssize(op.arguments); ++argument) {
                const std::vector<TensorId> mine = tensor_ids(op.arguments[argument]);
                const auto place =
                    std::ranges::find(mine, id, [&](TensorId tensor) { return run.tensors[tensor].storage; });
                if (place != mine.end() &&
                    (made_since_capture ||
                     moved(diff, partners[storage.first_op], argument, place - mine.begin(), *place))) {
                    readers.push_back(
                        {context_.location(diff.right.index, storage.first_op), argument, storage.identity});
                    break;
                }
            }
        }
    }

    /// Whether the captured op has other state, or another part of it, in the same place.
    static bool moved(const RunDiff& diff, OpId captured_op, int argument, std::ptrdiff_t place,
                      TensorId mine) {
        if (captured_op == no_id) {
            return false;
        }
        const std::vector<TensorId> theirs = tensor_ids(diff.left.op(captured_op).arguments[argument]);
        if (theirs.size() !=
            tensor_ids(diff.right.op(diff.partners[captured_op]).arguments[argument]).size()) {
            return false;
        }
        const Storage& then = diff.left.run().storage_of(theirs[place]);
        return then.origin == StorageOrigin::state && then.first_op == captured_op &&
               (then.identity != diff.right.run().storage_of(mine).identity ||
                diff.left.run().tensors[theirs[place]].offset != diff.right.run().tensors[mine].offset);
    }

    bool uses_values(const Run& run, StorageId storage) {
        std::vector<bool>& used = used_[&run];
        if (used.empty()) {
            used.resize(run.storages.size());
            for (const Op& op : run.ops) {
                for (const auto* storages : {&op.reads, &op.writes}) {
                    std::ranges::for_each(*storages, [&](StorageId id) { used[id] = true; });
                }
            }
        }
        return used[storage];
    }

    /// Where a tensor that was made in a run is given its name, as far as the source shows.
    Finding* report_at_creation(const Creation& creation, const EventLocation& fallback,
                                const std::string& message, const std::string& fix) {
        const Run& run = context_.run(creation.run);
        const Storage& storage = run.storages[creation.storage];
        const bool made_by_op = storage.origin != StorageOrigin::input && storage.first_op != no_id;
        const EventLocation location =
            made_by_op ? context_.location(creation.run, storage.first_op) : fallback;
        std::vector<Frame> stack = context_.stack_at(location);
        for (auto frame = stack.rbegin(); frame != stack.rend() && context_.source != nullptr && made_by_op;
             ++frame) {
            if (const int line =
                    frame->library ? 0 : context_.source->assignment_line(*frame, variable_of(storage.name));
                line != 0) {
                if (line != frame->line || &*frame != user_frame(stack)) {
                    frame->line = line;
                    stack.erase(frame.base(), stack.end());
                }
                break;
            }
        }
        return report_once(location, std::move(stack), message, fix);
    }

    Finding* report_once(const EventLocation& location, std::vector<Frame> stack, const std::string& message,
                         const std::string& fix) {
        const Frame* place = user_frame(stack);
        Finding*& finding = by_line_[place != nullptr ? *place : Frame()];
        if (finding == nullptr) {
            finding =
                &context_.report(location, "stale-state", Severity::error, Evidence::observed, message, fix);
            finding->stack = std::move(stack);
            first_ = first_ != nullptr ? first_ : finding;
        }
        context_.blame_modules(location);
        return finding;
    }

    std::string name_at_creation(const Creation& creation) const {
        const Storage& storage = context_.run(creation.run).storages[creation.storage];
        return storage.name.empty() || storage.origin == StorageOrigin::input ? "A tensor" : storage.name;
    }

    void report_rebound(const Reader& reader) {
        const auto message = [](const std::string& name) {
            return fmt::format(
                "{} is bound to another tensor here, and a later call uses it. A replay keeps using the "
                "memory that the capture saw.",
                name);
        };
        const std::string fix =
            "Allocate the tensor once, at its full size, and update it in place with copy_ or index_copy_.";
        const auto creation = creations_.find(reader.identity);
        Finding* finding = nullptr;
        if (const auto traced = rebindings_.find(reader.identity); traced != rebindings_.end()) {
            const auto& [location, name] = traced->second;
            finding = report_once(location, context_.stack_at(location), message(name), fix);
        } else if (creation != creations_.end()) {
            finding = report_at_creation(creation->second, reader.location,
                                         message(name_at_creation(creation->second)), fix);
        } else {
            finding =
                report_once(reader.location, context_.stack_at(reader.location),
                            "This op is given another tensor in each call, which is no input and which no "
                            "recorded op made. A replay keeps using the one that the capture saw.",
                            "Pass the tensor as an input, or copy its values into one tensor that stays.");
        }
        context_.blame_modules(reader.location);
        context_.fold(*finding, reader.location, "the next call uses it here");
    }

    void find_cached() {
        std::unordered_set<std::int64_t> written;
        std::unordered_map<std::int64_t, std::size_t> runs_using;
        for (const int index : context_.compared_runs) {
            const Run& run = context_.run(index);
            for (const Storage& storage : run.storages) {
                if (storage.identity != 0) {
                    ++runs_using[storage.identity];
                }
            }
            for (const Op& op : run.ops) {
                std::ranges::for_each(
                    op.writes, [&](StorageId storage) { written.insert(run.storages[storage].identity); });
            }
        }
        const Run& captured = context_.run(context_.captured);
        std::map<int, std::vector<bool>> derived;
        for (StorageId id = 0; id < std::ssize(captured.storages); ++id) {
            const Storage& storage = captured.storages[id];
            const auto creation = creations_.find(storage.identity);
            if (storage.origin != StorageOrigin::state || creation == creations_.end() ||
                written.contains(storage.identity) ||
                runs_using[storage.identity] < context_.compared_runs.size() || !uses_values(captured, id)) {
                continue;
            }
            const auto [run, made] = creation->second;
            if (!derived.contains(run)) {
                derived[run] = derived_from_inputs(context_.run(run));
            }
            // The early items of a list that keeps growing belong to that finding.
            const std::string name = name_at_creation(creation->second);
            const bool reported =
                first_ != nullptr && std::ranges::any_of(rebindings_, [&](const auto& entry) {
                    return name.starts_with(entry.second.second + "[");
                });
            if (derived[run][made] && !reported) {
                const EventLocation reader = context_.location(context_.captured, storage.first_op);
                Finding* finding = report_at_creation(
                    creation->second, reader,
                    fmt::format("{} is computed from the input of {} and kept, so the capture and every "
                                "replay use that input's values.",
                                name_at_creation(creation->second), run_name(context_.capture, run)),
                    "Compute it in every call, or pass it in as an input. If it is meant to stay, compute it "
                    "before the warm-up.");
                context_.fold(*finding, reader, "the capture reads it here");
            }
        }
    }

    RuleContext& context_;
    std::unordered_map<std::int64_t, Creation> creations_;
    std::unordered_map<std::int64_t, std::pair<EventLocation, std::string>> rebindings_;
    std::map<const Run*, std::vector<bool>> used_;
    std::map<Frame, Finding*> by_line_;
    Finding* first_ = nullptr;
};

}  // namespace

Finding* report_stale_state(RuleContext& context) {
    return StaleStateRule(context).report();
}

}  // namespace graphstep
