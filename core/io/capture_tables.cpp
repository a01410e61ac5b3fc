#include "core/io/capture_tables.h"

#include <spdlog/fmt/fmt.h>
#include <xxhash.h>

#include <concepts>
#include <span>

#include "core/io/json_cells.h"

namespace graphstep {
namespace {

// Each table is declared once, as a function that shows a row's fields to a visitor. Creating, writing
// and reading all go through it.

template <typename T, typename Row>
concept RowOf = std::same_as<std::remove_const_t<T>, Row>;

void columns(auto& column, RowOf<Capture> auto& capture) {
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

void columns(auto& column, RowOf<Operator> auto& entry) {
    column("name", entry.name);
    column("overload", entry.overload);
    column("parameters", entry.parameters);
}

void columns(auto& column, RowOf<Frame> auto& frame) {
    column("file", frame.file);
    column("line", frame.line);
    column("function", frame.function);
    column("library", frame.library);
}

void columns(auto& column, RowOf<StackNode> auto& node) {
    column("parent", node.parent);
    column("frame", node.frame);
}

void columns(auto& column, RowOf<Module> auto& module) {
    column("path", module.path);
    column("type", module.type);
}

void columns(auto& column, RowOf<Run> auto& run) {
    column("kind", run.kind);
    column("finished", run.finished);
    column("duration_ns", run.duration_ns);
    column("has_state", run.has_state);
    column("inputs", run.inputs);
    column("outputs", run.outputs);
    column("generators", run.generators);
    column("non_finite", run.non_finite);
}

void columns(auto& column, RowOf<Storage> auto& storage) {
    column("origin", storage.origin);
    column("identity", storage.identity);
    column("bytes", storage.bytes);
    column("first_op", storage.first_op);
    column("opaque", storage.opaque);
    column("on_host", storage.on_host);
    column("name", storage.name);
    column("blob", storage.blob);
}

void columns(auto& column, RowOf<Tensor> auto& tensor) {
    column("storage", tensor.storage);
    column("dtype", tensor.dtype);
    column("storage_offset", tensor.offset);
    column("sizes", tensor.sizes);
    column("strides", tensor.strides);
    column("conjugate", tensor.conjugate);
    column("negative", tensor.negative);
}

void columns(auto& column, RowOf<ModuleCall> auto& call) {
    column("parent", call.parent);
    column("module", call.module);
    column("first_op", call.first_op);
    column("end_op", call.end_op);
    column("outputs", call.outputs);
}

void columns(auto& column, RowOf<HostEvent> auto& event) {
    column("kind", event.kind);
    column("detail", event.detail);
    column("position", event.position);
    column("tensor", event.tensor);
    column("stack", event.stack);
    column("call", event.call);
}

void columns(auto& column, RowOf<Op> auto& op) {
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

void columns(auto& column, RowOf<GpuReport> auto& gpu) {
    column("trials", gpu.trials);
    column("strays", gpu.strays);
    column("unrecorded", gpu.unrecorded);
    column("traces", gpu.traces);
    column("untimed_because", gpu.untimed_because);
    column("fault", gpu.fault);
}

void columns(auto& column, RowOf<CudaNode> auto& node) {
    column("kind", node.kind);
    column("name", node.name);
    column("grid", node.grid);
    column("block", node.block);
    column("bytes", node.bytes);
    column("op", node.op);
    column("needs", node.needs);
}

void columns(auto& column, RowOf<GpuEvent> auto& event) {
    column("execution", event.execution);
    column("kind", event.kind);
    column("name", event.name);
    column("stream", event.stream);
    column("start_ns", event.time.start_ns);
    column("duration_ns", event.time.duration_ns);
    column("op", event.op);
    column("node", event.node);
}

/// In the order of the checksum.
void tables(auto& table, RowOf<Capture> auto& capture) {
    table.single("capture", capture);
    table.whole("operators", capture.symbols.operators);
    table.whole("frames", capture.symbols.frames);
    table.whole("stacks", capture.symbols.stacks);
    table.whole("modules", capture.symbols.modules);
    table.whole("runs", capture.runs);
    table.by_run("storages", capture.runs, &Run::storages);
    table.by_run("tensors", capture.runs, &Run::tensors);
    table.by_run("calls", capture.runs, &Run::calls);
    table.by_run("events", capture.runs, &Run::events);
    table.by_run("ops", capture.runs, &Run::ops);
    if (capture.on_gpu()) {
        table.single("gpu", capture.gpu);
        table.whole("cuda_nodes", capture.gpu.nodes);
        table.whole("gpu_events", capture.gpu.events);
    }
}

struct ColumnList {
    std::string names;
    std::string definitions;
    std::string placeholders;

    template <typename T>
    void operator()(const char* name, const T& /*value*/) {
        names += fmt::format(", {}", name);
        definitions += fmt::format(", {} {}", name, std::integral<T> ? "INTEGER" : "TEXT");
        placeholders += ", ?";
    }
};

template <typename Row>
ColumnList column_list() {
    ColumnList list;
    const Row blank;
    columns(list, blank);
    return list;
}

class Checksum {
public:
    std::int64_t add(std::int64_t value) {
        value_ = XXH3_64bits_withSeed(&value, sizeof value, value_);
        return value;
    }
    std::string_view add(std::string_view bytes) {
        value_ = XXH3_64bits_withSeed(std::to_address(bytes.begin()), bytes.size(), value_);
        return bytes;
    }
    std::int64_t value() const { return static_cast<std::int64_t>(value_); }

private:
    std::uint64_t value_ = 0;
};

class TableWriter {
public:
    explicit TableWriter(Database& database) : database_(database) {}

    void single(const char* name, const auto& row) { whole(name, std::span(&row, 1)); }

    template <typename Rows>
    void whole(const char* name, const Rows& rows) {
        Statement insert = create<typename Rows::value_type>(name, false);
        for (std::int64_t id = 0; id < std::ssize(rows); ++id) {
            write_row(insert.bind(id), rows[id]);
        }
    }

    template <typename Row>
    void by_run(const char* name, const std::vector<Run>& runs, std::vector<Row> Run::* member) {
        Statement insert = create<Row>(name, true);
        for (std::int64_t run = 0; run < std::ssize(runs); ++run) {
            const std::vector<Row>& rows = runs[run].*member;
            for (std::int64_t id = 0; id < std::ssize(rows); ++id) {
                write_row(insert.bind(checksum.add(run)).bind(id), rows[id]);
            }
        }
    }

    Checksum checksum;

private:
    template <typename Row>
    Statement create(const char* name, bool has_run) {
        const ColumnList list = column_list<Row>();
        database_.execute(fmt::format(
            "DROP TABLE IF EXISTS {0}; CREATE TABLE {0} ({1}id INTEGER{2}, PRIMARY KEY ({3}id)){4}", name,
            has_run ? "run INTEGER, " : "", list.definitions, has_run ? "run, " : "",
            has_run ? " WITHOUT ROWID" : ""));
        return {database_,
                fmt::format("INSERT INTO {} VALUES ({}?{})", name, has_run ? "?, " : "", list.placeholders)};
    }

    void write_row(Statement& insert, const auto& row) {
        const auto bind = [&]<typename T>(const char* /*name*/, const T& value) {
            if constexpr (std::integral<T> || std::same_as<T, std::string>) {
                insert.bind(checksum.add(value));
            } else if constexpr (std::is_enum_v<T>) {
                insert.bind(checksum.add(Json(value).template get<std::string>()));
            } else {
                insert.bind(checksum.add(cell_text(value)));
            }
        };
        columns(bind, row);
        insert.step();
    }

    Database& database_;
};

class TableReader {
public:
    explicit TableReader(Database& database) : database_(database) {}

    template <typename Row>
    void single(const char* name, Row& row) {
        std::vector<Row> rows;
        whole(name, rows);
        if (rows.size() != 1) {
            throw DatabaseError("its summary row is missing");
        }
        row = std::move(rows.front());
    }

    template <typename Row>
    void whole(const char* name, std::vector<Row>& rows) {
        Statement select(database_,
                         fmt::format("SELECT id{} FROM {} ORDER BY id", column_list<Row>().names, name));
        while (select.step()) {
            read_row(select, rows.emplace_back());
        }
    }

    template <typename Row>
    void by_run(const char* name, std::vector<Run>& runs, std::vector<Row> Run::* member) {
        Statement select(
            database_, fmt::format("SELECT run{} FROM {} ORDER BY run, id", column_list<Row>().names, name));
        while (select.step()) {
            const std::int64_t run = checksum.add(select.integer(0));
            if (run < 0 || run >= std::ssize(runs)) {
                throw DatabaseError("a row belongs to no run");
            }
            read_row(select, (runs[run].*member).emplace_back());
        }
    }

    Checksum checksum;

private:
    void read_row(const Statement& select, auto& row) {
        int index = 0;
        const auto fetch = [&]<typename T>(const char* /*name*/, T& value) {
            ++index;
            if constexpr (std::integral<T>) {
                value = static_cast<T>(checksum.add(select.integer(index)));
            } else if constexpr (std::same_as<T, std::string>) {
                value = checksum.add(select.bytes(index));
            } else if constexpr (std::is_enum_v<T>) {
                Json(checksum.add(select.bytes(index))).get_to(value);
            } else {
                read_cell(checksum.add(select.bytes(index)), value);
            }
        };
        columns(fetch, row);
    }

    Database& database_;
};

}  // namespace

void write_tables(Database& database, const Capture& capture) {
    TableWriter writer(database);
    tables(writer, capture);
    database.execute(
        fmt::format("DROP TABLE IF EXISTS checksum; CREATE TABLE checksum (value INTEGER); INSERT INTO "
                    "checksum VALUES ({})",
                    writer.checksum.value()));
}

Capture read_tables(Database& database) {
    TableReader reader(database);
    Capture capture;
    tables(reader, capture);
    if (reader.checksum.value() != database.integer("SELECT value FROM checksum")) {
        throw DatabaseError("its contents do not match their checksum");
    }
    return capture;
}

}  // namespace graphstep
