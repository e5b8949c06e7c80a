// Reads a function's body and resolves its names through the nested scopes.
#include <charconv>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "harness/emulator/ptx/declarations.h"

namespace fusecheck::emulator::ptx {
namespace {

using Kind = Operand::Kind;

constexpr size_t kMaxScopeDepth = 64;

struct Name {
  Kind kind;
  uint32_t index;
};

// `.reg .b32 %r<40>` declares %r0 to %r39; each becomes a register when first used.
struct RegisterRange {
  Type type;
  uint64_t count;
};

struct Scope {
  size_t parent = 0;
  size_t depth = 0;
  std::unordered_map<std::string_view, Name> names;
  std::unordered_map<std::string_view, RegisterRange> ranges;
};

class BodyParser {
 public:
  BodyParser(const Module& module, const Function& function) : lexer_(module.text, function.body) {
    for (const Variable& result : function.results) declare(result);
    for (const Variable& parameter : function.parameters) declare(parameter);
  }

  Body parse() && {
    do {
      parse_item();
    } while (scope_ != 0);
    add({.opcode = "ret"});
    for (size_t i = 0; i < body_.statements.size(); ++i) {
      for (Operand& guard : body_.statements[i].guard) resolve(guard, scope_of_[i]);
      for (Operand& operand : body_.statements[i].operands) resolve(operand, scope_of_[i]);
    }
    for (const auto& [name, scope] : table_scopes_) {
      for (Operand& label : body_.branch_tables[name]) resolve(label, scope);
    }
    return std::move(body_);
  }

 private:
  void parse_item() {
    if (lexer_.accept("{")) {
      if (scopes_[scope_].depth == kMaxScopeDepth) lexer_.fail("scopes nest too deeply");
      scopes_.push_back({.parent = scope_, .depth = scopes_[scope_].depth + 1});
      scope_ = scopes_.size() - 1;
    } else if (lexer_.accept("}")) {
      scope_ = scopes_[scope_].parent;
    } else if (lexer_.accept(".loc")) {
      parse_location();
    } else if (lexer_.peek().starts_with(".reg")) {
      parse_registers();
    } else if (starts_variable(lexer_.peek())) {
      declare(parse_variable(lexer_));
      lexer_.expect(";");
    } else if (lexer_.peek().starts_with('.')) {
      lexer_.skip_past(";");
    } else if (!lexer_.accept(";")) {
      parse_statement();
    }
  }

  void declare(const Variable& variable) {
    scopes_[scope_].names[variable.name] = {Kind::variable,
                                            static_cast<uint32_t>(body_.variables.size())};
    body_.variables.push_back(variable);
  }

  Name add_register(Scope& scope, std::string_view name, Type type) {
    body_.registers.push_back(type);
    return scope.names[name] = {Kind::reg, static_cast<uint32_t>(body_.registers.size() - 1)};
  }

  void parse_registers() {
    std::string_view word = lexer_.next().substr(4);  // inline assembly may write `.reg.b16`
    if (word.empty()) word = lexer_.next();
    const std::optional<Type> type = word == ".b128" ? Type::b128 : type_named(word.substr(1));
    if (!type) lexer_.fail("an unsupported register type");
    do {
      const std::string_view name = lexer_.next();
      if (lexer_.accept("<")) {
        scopes_[scope_].ranges[name] = {*type, lexer_.integer()};
        lexer_.expect(">");
      } else {
        add_register(scopes_[scope_], name, *type);
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  using Place = std::tuple<uint64_t, uint64_t, uint64_t>;
  Place parse_place() { return Place{lexer_.integer(), lexer_.integer(), lexer_.integer()}; }

  int add_location(const Place& place, int inlined_at) {
    body_.locations.push_back({std::get<0>(place), std::get<1>(place), inlined_at});
    return latest_at_[place] = static_cast<int>(body_.locations.size() - 1);
  }

  void parse_location() {
    const Place place = parse_place();
    int inlined_at = -1;
    if (lexer_.accept(",")) {
      lexer_.skip_past("inlined_at");
      const Place caller = parse_place();
      const auto known = latest_at_.find(caller);
      inlined_at = known != latest_at_.end() ? known->second : add_location(caller, -1);
    }
    location_ = add_location(place, inlined_at);
  }

  void parse_label(std::string_view name) {
    if (lexer_.accept(".branchtargets")) {
      table_scopes_[name] = scope_;
      body_.branch_tables[name] = parse_operands();
      return;
    }
    scopes_[scope_].names[name] = {Kind::label, static_cast<uint32_t>(body_.statements.size())};
    labelled_ = true;
  }

  std::vector<Operand> parse_operands() {
    std::vector<Operand> operands;
    if (lexer_.accept(";")) return operands;
    do {
      operands.push_back(parse_operand(lexer_));
    } while (lexer_.accept(","));
    lexer_.expect(";");
    return operands;
  }

  void parse_statement() {
    Statement statement;
    if (lexer_.accept("@")) statement.guard.push_back(parse_operand(lexer_));
    statement.opcode = lexer_.next();
    if (lexer_.accept(":")) {
      parse_label(statement.opcode);
      return;
    }
    statement.operands = parse_operands();
    add(std::move(statement));
  }

  void add(Statement statement) {
    statement.location = location_;
    statement.labelled = std::exchange(labelled_, false);
    body_.statements.push_back(std::move(statement));
    scope_of_.push_back(scope_);
  }

  std::optional<Name> find(Scope& scope, std::string_view name) {
    if (const auto known = scope.names.find(name); known != scope.names.end()) return known->second;
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    const auto range = scope.ranges.find(name.substr(0, digits));
    if (range == scope.ranges.end()) return std::nullopt;
    uint64_t number = range->second.count;
    std::from_chars(name.data() + digits, name.data() + name.size(), number);
    if (number >= range->second.count) return std::nullopt;
    return add_register(scope, name, range->second.type);
  }

  void resolve(Operand& operand, size_t scope) {
    for (Operand& item : operand.items) resolve(item, scope);
    if (operand.kind != Kind::symbol) return;
    for (;; scope = scopes_[scope].parent) {
      if (const std::optional<Name> name = find(scopes_[scope], operand.name)) {
        operand.kind = name->kind;
        operand.index = name->index;
        return;
      }
      if (scope == 0) return;
    }
  }

  Lexer lexer_;
  Body body_;
  std::vector<Scope> scopes_{Scope{}};
  size_t scope_ = 0;
  std::vector<size_t> scope_of_;
  std::map<std::string_view, size_t> table_scopes_;
  std::map<Place, int> latest_at_;
  int location_ = -1;
  bool labelled_ = false;
};

}  // namespace

Body parse_body(const Module& module, const Function& function) {
  return BodyParser(module, function).parse();
}

}  // namespace fusecheck::emulator::ptx
