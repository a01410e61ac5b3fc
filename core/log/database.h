#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace graphstep {

class DatabaseError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// An SQLite connection that trusts nothing in its file: views and triggers are switched off.
class Database {
public:
    enum class Access { read, write };

    Database(const std::filesystem::path& path, Access access);
    void execute(const std::string& sql);
    /// Undoes the open transaction, if there is one.
    void roll_back();
    /// The first column of the first row.
    std::int64_t integer(const std::string& sql);

private:
    friend class Statement;
    void check(int status) const;

    std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
public:
    Statement(Database& database, const std::string& sql);

    /// Each binds the next parameter. Text is copied; a blob must outlive the next step.
    Statement& bind(std::int64_t value);
    Statement& bind(std::string_view text);
    Statement& bind_blob(std::string_view bytes);

    /// False after the last row, which also makes the statement ready for new parameters.
    bool step();
    bool is_null(int column) const;
    std::int64_t integer(int column) const;
    double real(int column) const;
    /// Valid until the next step.
    std::string_view bytes(int column) const;

private:
    Database& database_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
    int bound_ = 0;
};

}  // namespace graphstep
