// A thin layer over SQLite.

#include "memninja/profile/database.hpp"

#include <sqlite3.h>

namespace memninja {

namespace {

void check(sqlite3* connection, int code) {
  if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE)
    throw DatabaseError(code, sqlite3_errmsg(connection));
}

}  // namespace

bool DatabaseError::is_busy() const { return code_ == SQLITE_BUSY || code_ == SQLITE_LOCKED; }
bool DatabaseError::is_corruption() const {
  return code_ == SQLITE_CORRUPT || code_ == SQLITE_NOTADB || code_ == SQLITE_ERROR;
}

Query::~Query() { sqlite3_reset(statement_); }

bool Query::step() {
  const int code = sqlite3_step(statement_);
  check(sqlite3_db_handle(statement_), code);
  return code == SQLITE_ROW;
}

std::int64_t Query::integer(int column) const { return sqlite3_column_int64(statement_, column); }
double Query::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Query::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Query::bind_integer(int index, std::int64_t value) { sqlite3_bind_int64(statement_, index, value); }
void Query::bind(int index, double value) { sqlite3_bind_double(statement_, index, value); }
void Query::bind(int index, std::string_view value) {
  sqlite3_bind_blob64(statement_, index, value.data(), value.size(), SQLITE_TRANSIENT);
}

Database::Database(const std::string& path) : connection_(nullptr, sqlite3_close_v2) {
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &connection,
                                   SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  check(connection, code);
}

Database::~Database() {
  for (const auto& [source, statement] : prepared_) sqlite3_finalize(statement);
}

void Database::set_patience(int milliseconds) { sqlite3_busy_timeout(connection_.get(), milliseconds); }

void Database::run(const char* statements) {
  check(connection_.get(), sqlite3_exec(connection_.get(), statements, nullptr, nullptr, nullptr));
}

Query Database::query(const char* statement) {
  sqlite3_stmt*& prepared = prepared_[statement];
  if (prepared == nullptr)
    check(connection_.get(), sqlite3_prepare_v2(connection_.get(), statement, -1, &prepared, nullptr));
  return Query(prepared);
}

std::int64_t Database::number(const char* statement) {
  Query result = query(statement);
  return result.step() ? result.integer(0) : 0;
}

void Database::roll_back() {
  if (sqlite3_get_autocommit(connection_.get()) == 0)
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace memninja
