// Formats 1 to 3 hold a capture as tables whose lists and records are JSON. Format 2 adds the tables of a
// GPU. Format 3 has the same tables, and may hold collectives.

#include "core/log/migration.h"

#include <spdlog/fmt/fmt.h>
#include <xxhash.h>

#include <array>
#include <concepts>

#include "core/trace/json.h"

namespace graphstep {
namespace {

constexpr std::array<std::string_view, 4> named_kinds{"dtype", "layout", "memory_format", "device"};

template <typename Holder>
Holder number_from_json(const Json& json) {
    if (json.is_boolean()) {
        return {json.get<bool>()};
    }
    if (json.is_number_integer()) {
        return {json.get<std::int64_t>()};
    }
    if (json.contains("complex")) {
        const Json& parts = json.at("complex");
        return {std::complex(real_from_json(parts.at(0)), real_from_json(parts.at(1)))};
    }
    return {real_from_json(json.is_object() ? json.at("float") : json)};
}

Argument argument_from_object(const Json& json) {
    if (json.contains("tensor")) {
        return {TensorRef{
            json.at("tensor"), json.value("requires_grad", false), json.value("on_host", false),
            json.value("pinned", false), json.value("uncoalesced", false),
            json.contains("value") ? std::optional(real_from_json(json.at("value"))) : std::nullopt}};
    }
    if (json.contains("integers")) {
        return {json.at("integers").get<Argument::Integers>()};
    }
    if (json.contains("number")) {
        return {number_from_json<WrappedNumber>(json.at("number"))};
    }
    if (json.contains("generator")) {
        return {GeneratorRef{}};
    }
    if (json.contains("object")) {
        return {ObjectRef{json.at("object"), json.at("type").get<std::string>()}};
    }
    for (std::size_t kind = 0; kind < named_kinds.size(); ++kind) {
        if (json.contains(named_kinds[kind])) {
            return {Named{static_cast<Named::Kind>(kind), json.at(named_kinds[kind]).get<std::string>()}};
        }
    }
    return number_from_json<Argument>(json);
}

void read_cell(const Json& json, auto& value) {
    json.get_to(value);
}

void read_cell(const Json& json, InternedShape& shape) {
    shape = json.get<std::vector<std::int64_t>>();
}

void read_cell(const Json& json, IdList& ids) {
    const auto numbers = json.get<std::vector<std::int32_t>>();
    ids = {numbers.begin(), numbers.end()};
}

void read_cell(const Json& json, Argument::List& arguments) {
    arguments.reserve(json.size());
    for (const Json& item : json.get_ref<const Json::array_t&>()) {
        Argument& argument = arguments.emplace_back();
        if (item.is_string()) {
            argument.value = InternedString(item.get<std::string>());
        } else if (item.is_array()) {
            read_cell(item, argument.value.emplace<Argument::List>());
        } else if (!item.is_null()) {
            argument = item.is_object() ? argument_from_object(item) : number_from_json<Argument>(item);
        }
    }
}

void read_cell(const Json& json, CheckOptions& options) {
    json.get_to(options);
    read_field(json, "maker", options.made_by);
}

void read_cell(const Json& json, ReplayTiming& timing) {
    const Json threaded = json.value("threaded", Json::object());
    timing = {json.value("ops", std::vector<Interval>()),
              json.value("duration_ns", std::int64_t{0}),
              json.value("shortest_ns", std::int64_t{0}),
              json.value("longest_ns", std::int64_t{0}),
              json.value("replays", 0),
              json.value("eager", Spread()),
              {threaded.value("time", Spread()), threaded.value("tasks", std::vector<Interval>()),
               threaded.value("stream_of", std::vector<int>()), threaded.value("cores", 0),
               threaded.value("equals_serial", false)}};
}

struct TimedOp : Op {
    Interval time;
};

// Each function shows a row's fields to a visitor, in the order of the checksum.

void columns(auto& column, Capture& capture) {
    column("verdict", capture.verdict);
    column("main_run", capture.main_run);
    column("options", capture.options);
    column("environment", capture.environment);
    column("findings", capture.findings);
    column("replayable_parts", capture.replayable_parts);
    column("replay_checks", capture.replay_checks);
    column("replay_timing", capture.replay_timing);
    column("sources", capture.sources);
}

void columns(auto& column, Operator& entry) {
    column("name", entry.name);
    column("overload", entry.overload);
    column("parameters", entry.parameters);
}

void columns(auto& column, Frame& frame) {
    column("file", frame.file);
    column("line", frame.line);
    column("function", frame.function);
    column("library", frame.library);
}

void columns(auto& column, StackNode& node) {
    column("parent", node.parent);
    column("frame", node.frame);
}

void columns(auto& column, Module& module) {
    column("path", module.path);
    column("type", module.type);
}

void columns(auto& column, Run& run) {
    column("kind", run.kind);
    column("finished", run.finished);
    column("duration_ns", run.duration_ns);
    column("has_state", run.has_state);
    column("inputs", run.inputs);
    column("outputs", run.outputs);
    column("generators", run.generators);
    column("non_finite", run.non_finite);
}

void columns(auto& column, Storage& storage) {
    column("origin", storage.origin);
    column("identity", storage.identity);
    column("bytes", storage.bytes);
    column("first_op", storage.first_op);
    column("opaque", storage.opaque);
    column("on_host", storage.on_host);
    column("name", storage.name);
    column("blob", storage.blob);
}

void columns(auto& column, Tensor& tensor) {
    column("storage", tensor.storage);
    column("dtype", tensor.dtype);
    column("storage_offset", tensor.offset);
    column("sizes", tensor.sizes);
    column("strides", tensor.strides);
    column("conjugate", tensor.conjugate);
    column("negative", tensor.negative);
}

void columns(auto& column, ModuleCall& call) {
    column("parent", call.parent);
    column("module", call.module);
    column("first_op", call.first_op);
    column("end_op", call.end_op);
    column("outputs", call.outputs);
}

void columns(auto& column, HostEvent& event) {
    column("kind", event.kind);
    column("detail", event.detail);
    column("position", event.position);
    column("tensor", event.tensor);
    column("stack", event.stack);
    column("call", event.call);
}

void columns(auto& column, TimedOp& op) {
    column("operator", op.operator_id);
    column("kind", op.kind);
    column("arguments", op.arguments);
    column("results", op.results);
    column("reads", op.reads);
    column("writes", op.writes);
    column("stack", op.stack);
    column("call", op.call);
    column("backward", op.backward);
    column("forward_op", op.forward_op);
    column("generator", op.generator);
    column("cpu_only", op.cpu_only);
    column("finished", op.finished);
    column("grad_enabled", op.modes.grad_enabled);
    column("onednn_enabled", op.modes.onednn_enabled);
    column("autocast", op.modes.autocast);
    column("start_ns", op.time.start_ns);
    column("duration_ns", op.time.duration_ns);
}

void columns(auto& column, GpuReport& gpu) {
    column("trials", gpu.trials);
    column("strays", gpu.uncaptured_ops);
    column("unrecorded", gpu.unrecorded);
    column("traces", gpu.traces);
    column("untimed_because", gpu.untimed_because);
    column("fault", gpu.fault);
}

void columns(auto& column, CudaNode& node) {
    column("kind", node.kind);
    column("name", node.name);
    column("grid", node.grid);
    column("block", node.block);
    column("bytes", node.bytes);
    column("op", node.op);
    column("needs", node.needs);
}

void columns(auto& column, GpuEvent& event) {
    column("execution", event.execution);
    column("kind", event.kind);
    column("name", event.name);
    column("stream", event.stream);
    column("start_ns", event.time.start_ns);
    column("duration_ns", event.time.duration_ns);
    column("op", event.op);
    column("node", event.node);
}

class TableReader {
public:
    explicit TableReader(Database& database) : database_(database) {}

    template <typename Row>
    std::vector<Row> all_rows(const char* table) {
        std::vector<Row> rows;
        for (Statement select = query<Row>(table, "id"); select.step();) {
            rows.push_back(read_row<Row>(select));
        }
        return rows;
    }

    template <typename Row>
    Row only_row(const char* table) {
        std::vector<Row> rows = all_rows<Row>(table);
        if (rows.size() != 1) {
            throw DatabaseError("its summary row is missing");
        }
        return std::move(rows.front());
    }

    /// Calls `add(run, row)` for each row.
    template <typename Row>
    void rows_by_run(const char* table, std::vector<Run>& runs, const auto& add) {
        for (Statement select = query<Row>(table, "run, id"); select.step();) {
            const std::int64_t run = hashed(select.integer(0));
            if (run < 0 || run >= std::ssize(runs)) {
                throw DatabaseError("a row belongs to no run");
            }
            add(runs[run], read_row<Row>(select));
        }
    }

    void require_checksum() {
        if (static_cast<std::int64_t>(checksum_) != database_.integer("SELECT value FROM checksum")) {
            throw DatabaseError("its contents do not match their checksum");
        }
    }

private:
    /// Its first column is the first of `order`.
    template <typename Row>
    Statement query(const char* table, std::string_view order) {
        std::string names(order.substr(0, order.find(',')));
        const auto list = [&](const char* name, const auto& /*value*/) {
            names += fmt::format(", {}", name);
        };
        Row blank;
        columns(list, blank);
        return {database_, fmt::format("SELECT {} FROM {} ORDER BY {}", names, table, order)};
    }

    template <typename Row>
    Row read_row(const Statement& select) {
        int index = 0;
        const auto fetch = [&]<typename T>(const char* /*name*/, T& value) {
            ++index;
            if constexpr (std::integral<T>) {
                value = static_cast<T>(hashed(select.integer(index)));
            } else if constexpr (std::same_as<T, std::string> || std::same_as<T, InternedString>) {
                value = hashed(select.bytes(index));
            } else if constexpr (std::is_enum_v<T>) {
                Json(hashed(select.bytes(index))).get_to(value);
            } else {
                read_cell(parse_json(hashed(select.bytes(index))), value);
            }
        };
        Row row;
        columns(fetch, row);
        return row;
    }

    std::int64_t hashed(std::int64_t value) {
        checksum_ = XXH3_64bits_withSeed(&value, sizeof value, checksum_);
        return value;
    }
    std::string_view hashed(std::string_view bytes) {
        checksum_ = XXH3_64bits_withSeed(std::to_address(bytes.begin()), bytes.size(), checksum_);
        return bytes;
    }

    Database& database_;
    std::uint64_t checksum_ = 0;
};

}  // namespace

Capture migrate_capture(Database& database) {
    TableReader tables(database);
    auto capture = tables.only_row<Capture>("capture");
    capture.symbols = {tables.all_rows<Operator>("operators"), tables.all_rows<Frame>("frames"),
                       tables.all_rows<StackNode>("stacks"), tables.all_rows<Module>("modules")};
    std::vector<Run>& runs = capture.runs = tables.all_rows<Run>("runs");
    tables.rows_by_run<Storage>("storages", runs, [](Run& run, Storage row) { run.storages.push_back(row); });
    tables.rows_by_run<Tensor>("tensors", runs, [](Run& run, Tensor row) { run.tensors.push_back(row); });
    tables.rows_by_run<ModuleCall>("calls", runs,
                                   [](Run& run, ModuleCall row) { run.calls.push_back(std::move(row)); });
    tables.rows_by_run<HostEvent>("events", runs,
                                  [](Run& run, HostEvent row) { run.events.push_back(std::move(row)); });
    tables.rows_by_run<TimedOp>("ops", runs, [&](Run& run, TimedOp row) {
        run.add_op(std::move(static_cast<Op&>(row)), row.time);
        if (&run != runs.data()) {
            run.ops.share_equal_chunks((&run - 1)->ops, run.ops.size() - 1, run.ops.size());
        }
    });
    if (capture.on_gpu()) {
        capture.gpu = tables.only_row<GpuReport>("gpu");
        capture.gpu.nodes = tables.all_rows<CudaNode>("cuda_nodes");
        capture.gpu.events = tables.all_rows<GpuEvent>("gpu_events");
    }
    tables.require_checksum();
    return capture;
}

}  // namespace graphstep
