// A thin layer over SQLite.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace memninja {

class DatabaseError : public std::runtime_error {
 public:
  DatabaseError(int code, const char* message) : runtime_error(message), code_(code) {}
  [[nodiscard]] bool is_busy() const;
  /// The file is damaged, or is not what we wrote.
  [[nodiscard]] bool is_corruption() const;

 private:
  int code_;
};

/// One use of a prepared statement.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query();

  /// Binds the parameters in order, leaving out those that the statement does not have.
  template <class... Values>
  Query& with(const Values&... values) {
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return *this;
  }
  /// Returns whether there is a row.
  bool step();

  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] double real(int column) const;
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  void bind(int index, std::integral auto value) { bind_integer(index, static_cast<std::int64_t>(value)); }
  void bind_integer(int index, std::int64_t value);
  void bind(int index, double value);
  void bind(int index, std::string_view value);

  sqlite3_stmt* statement_;
};

/// A thin layer over SQLite. Every failure throws `DatabaseError`.
class Database {
 public:
  explicit Database(const std::string& path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  /// How long to wait for another process's lock.
  void set_patience(int milliseconds);
  void run(const char* statements);
  /// `statement` must be a literal: it is prepared once and found again by its address.
  Query query(const char* statement);
  std::int64_t number(const char* statement);
  /// Ends any open transaction without its changes.
  void roll_back();

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, sqlite3_stmt*> prepared_;
};

}  // namespace memninja
