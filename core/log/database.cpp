#include "core/log/database.h"

#include <sqlite3.h>

namespace graphstep {

Database::Database(const std::filesystem::path& path, Access access) : handle_(nullptr, sqlite3_close) {
    sqlite3* opened = nullptr;
    // Absolute, so that SQLite never takes the name for a URI or for ":memory:".
    const int status = sqlite3_open_v2(
        std::filesystem::absolute(path).c_str(), &opened,
        SQLITE_OPEN_NOMUTEX | (access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE),
        nullptr);
    handle_.reset(opened);
    check(status);
    sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    for (const int feature : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW,
                              SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_DQS_DML}) {
        sqlite3_db_config(opened, feature, 0, nullptr);
    }
    sqlite3_drop_modules(opened, nullptr);
    // A program may be adding to a log that is being read.
    sqlite3_busy_timeout(opened, 10'000);
    execute("PRAGMA cell_size_check = ON");
}

void Database::execute(const std::string& sql) {
    check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::roll_back() {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

std::int64_t Database::integer(const std::string& sql) {
    Statement statement(*this, sql);
    return statement.step() ? statement.integer(0) : 0;
}

void Database::check(int status) const {
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) {
        throw DatabaseError(sqlite3_errmsg(handle_.get()));
    }
}

Statement::Statement(Database& database, const std::string& sql)
    : database_(database), handle_(nullptr, sqlite3_finalize) {
    sqlite3_stmt* prepared = nullptr;
    database_.check(sqlite3_prepare_v2(database.handle_.get(), sql.c_str(), -1, &prepared, nullptr));
    handle_.reset(prepared);
}

Statement& Statement::bind(std::int64_t value) {
    database_.check(sqlite3_bind_int64(handle_.get(), ++bound_, value));
    return *this;
}

Statement& Statement::bind(std::string_view text) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): SQLITE_TRANSIENT is a cast of -1
    database_.check(sqlite3_bind_text64(handle_.get(), ++bound_, text.empty() ? "" : text.data(), text.size(),
                                        SQLITE_TRANSIENT, SQLITE_UTF8));
    return *this;
}

Statement& Statement::bind_blob(std::string_view bytes) {
    database_.check(sqlite3_bind_blob64(handle_.get(), ++bound_, bytes.data(), bytes.size(), SQLITE_STATIC));
    return *this;
}

bool Statement::step() {
    const int status = sqlite3_step(handle_.get());
    database_.check(status);
    if (status == SQLITE_DONE) {
        sqlite3_reset(handle_.get());
        bound_ = 0;
    }
    return status == SQLITE_ROW;
}

std::int64_t Statement::integer(int column) const {
    return sqlite3_column_int64(handle_.get(), column);
}

bool Statement::is_null(int column) const {
    return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL;
}

double Statement::real(int column) const {
    return sqlite3_column_double(handle_.get(), column);
}

std::string_view Statement::bytes(int column) const {
    const void* start = sqlite3_column_blob(handle_.get(), column);
    return {static_cast<const char*>(start),
            static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

}  // namespace graphstep
