#include "tests/fuzz/targets/capture_rows.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/import/text_source.h"
#include "core/log/database.h"
#include "tests/fuzz/targets/fuzz_target.h"

namespace graphstep {
namespace {

constexpr auto tables_in_checksum_order = std::to_array<std::string_view>(
    {"capture", "operators", "frames", "stacks", "modules", "runs", "storages", "tensors", "calls", "events",
     "ops", "gpu", "cuda_nodes", "gpu_events"});

struct StoredColumn {
    std::string name;
    bool is_integer = false;
};

/// Without the id. There are none if the file lacks the table.
std::vector<StoredColumn> stored_columns(Database& database, std::string_view table) {
    std::vector<StoredColumn> columns;
    for (Statement list(database, fmt::format("PRAGMA table_info({})", table)); list.step();) {
        if (list.bytes(1) != "id") {
            columns.push_back({std::string(list.bytes(1)), list.bytes(2) == "INTEGER"});
        }
    }
    return columns;
}

class Sealer {
public:
    Sealer() {
        database_.execute("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA user_version = 3");
        for (const std::string_view name : tables_in_checksum_order) {
            std::vector<StoredColumn> columns = stored_columns(database_, name);
            std::string names;
            std::string places;
            for (const StoredColumn& column : columns) {
                names += ", " + column.name;
                places += ", ?";
            }
            tables_.push_back(
                {name, std::move(columns), Statement(database_, fmt::format("DELETE FROM {}", name)),
                 Statement(database_,
                           fmt::format("INSERT INTO {} (id{}) VALUES (?{})", name, names, places))});
        }
    }

    std::filesystem::path seal(std::string_view text) {
        std::vector<Row> rows;
        for (const std::string_view line : split(text, "\n")) {
            rows.push_back(split(line, "\t"));
        }
        checksum_ = 0;
        database_.execute("BEGIN");
        for (Table& table : tables_) {
            fill(table, rows);
        }
        database_.execute(
            fmt::format("UPDATE checksum SET value = {}; COMMIT", static_cast<std::int64_t>(checksum_)));
        return file_;
    }

private:
    using Row = std::vector<std::string_view>;
    struct Table {
        std::string_view name;
        std::vector<StoredColumn> columns;
        Statement clear;
        Statement insert;
    };

    static std::string_view cell_of(const Row& row, std::size_t column) {
        return column + 1 < row.size() ? row[column + 1] : "";
    }

    void fill(Table& table, const std::vector<Row>& all_rows) {
        std::vector<const Row*> rows;
        for (const Row& row : all_rows) {
            if (row.front() == table.name) {
                rows.push_back(&row);
            }
        }
        if (table.columns.front().name == "run") {
            std::ranges::stable_sort(
                rows, {}, [](const Row* row) { return parse_integer(cell_of(*row, 0)).value_or(0); });
        }
        table.clear.step();
        for (std::int64_t id = 0; id < std::ssize(rows); ++id) {
            table.insert.bind(id);
            for (std::size_t column = 0; column < table.columns.size(); ++column) {
                const std::string_view cell = cell_of(*rows[id], column);
                if (table.columns[column].is_integer) {
                    const std::int64_t number = parse_integer(cell).value_or(0);
                    table.insert.bind(number);
                    checksum_ = XXH3_64bits_withSeed(&number, sizeof number, checksum_);
                } else {
                    table.insert.bind(cell);
                    checksum_ = XXH3_64bits_withSeed(std::to_address(cell.begin()), cell.size(), checksum_);
                }
            }
            table.insert.step();
        }
    }

    std::filesystem::path file_ = scratch_file("sealed.gstep", read_file(released_capture(2)));
    Database database_{file_, Database::Access::write};
    std::vector<Table> tables_;
    std::uint64_t checksum_ = 0;
};

}  // namespace

std::filesystem::path released_capture(int format) {
    TextSource source(fmt::format("{}/{}.gstep.gz", GRAPHSTEP_RELEASED_FORMATS, format));
    std::string bytes;
    while (source.append_to(bytes, 1 << 20)) {
    }
    return scratch_file("released.gstep", bytes);
}

std::string rows_of_capture(const std::filesystem::path& file) {
    Database database(file, Database::Access::read);
    std::string text;
    for (const std::string_view table : tables_in_checksum_order) {
        std::string cells;
        for (const StoredColumn& column : stored_columns(database, table)) {
            cells += " || char(9) || " + column.name;
        }
        if (!cells.empty()) {
            for (Statement select(database, fmt::format("SELECT '{0}'{1} FROM {0}", table, cells));
                 select.step();) {
                text.append(select.bytes(0)) += '\n';
            }
        }
    }
    return text;
}

std::filesystem::path seal_rows(std::string_view rows) {
    static Sealer sealer;
    return sealer.seal(rows);
}

}  // namespace graphstep
