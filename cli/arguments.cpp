#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <regex>

#include "harness/common/names.h"

namespace fusecheck {
namespace {

// CLI11's own ranges let NaN, octal and wrapped negative numbers through.
template <class T, class Stored>
void add_number(CLI::App& verb, const char* name, Stored& stored, T low, T high,
                const char* expected, const char* help) {
  const auto read = [=, &stored](const std::string& text) {
    T value{};
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || !(value >= low && value <= high)) {
      throw CLI::ValidationError(name,
                                 std::string("expected ") + expected + ", got '" + text + "'");
    }
    stored = value;
  };
  verb.add_option_function<std::string>(name, read, help)
      ->type_name(std::is_integral_v<T> ? "N" : "SECONDS");
}

void add_path(CLI::App& verb, const char* name, std::optional<std::string>& stored,
              const char* type, const char* help) {
  const auto read = [name, &stored](const std::string& text) {
    if (text.empty()) throw CLI::ValidationError(name, "the path is empty");
    stored = text;
  };
  verb.add_option_function<std::string>(name, read, help)->type_name(type);
}

void add_shared_options(CLI::App& app, Arguments& arguments) {
  app.add_option("--device", arguments.device,
                 "auto takes the GPU if there is one, and all takes both")
      ->transform(CLI::IsMember({"auto", "cuda", "emulator", "all"}, CLI::ignore_case));
  const auto read_gpu = [&](const std::string& text) {
    arguments.gpus.clear();
    for (const std::string name : names_of(Gpu{})) {
      if (lower_case(text) == name || lower_case(text) == "all")
        arguments.gpus.push_back(*from_name<Gpu>(name));
    }
    if (arguments.gpus.empty())
      throw CLI::ValidationError(
          "--gpu", "expected " + join(names_of(Gpu{})) + " or all, got '" + text + "'");
  };
  app.add_option_function<std::string>(
         "--gpu", read_gpu,
         "The GPU to emulate: a100, rtx4090, h100 (default), b200, rtx5090 or all")
      ->type_name("NAME");
  add_number<uint64_t>(app, "--seed", arguments.seed, 0, UINT64_MAX, "an integer from 0",
                       "Decides the cases (default 0)");
  add_number<int64_t>(app, "--cases", arguments.cases, 0, INT64_MAX / 2, "an integer from 1",
                      "Judged cases for each target (default 1000 and the sweep, within 60 s)");
  add_number<double>(app, "--time", arguments.seconds, 1e-9, 1e9, "a positive number",
                     "Time for each target, shrinking included");
  add_number<int>(app, "--jobs", arguments.jobs, 1, 256, "an integer from 1 to 256",
                  "Workers (default 1)");
  add_number<double>(app, "--timeout", arguments.timeout, 0.1, 1e6, "a number from 0.1",
                     "Time without progress that counts as a hang (default 10)");
  add_path(app, "--corpus", arguments.corpus, "DIR",
           "Where cases are read and saved (default ./corpus)");
  add_path(app, "--json", arguments.json, "FILE", "Also writes the report as JSON");
  add_path(app, "--html", arguments.html, "FILE", "Also writes it as a page");
  add_path(app, "--junit", arguments.junit, "FILE", "Also writes it as JUnit XML");
  add_path(app, "--sarif", arguments.sarif, "FILE", "Also writes it as SARIF");
  app.add_flag("--first", arguments.first, "Ends each target's search at its first finding");
  app.add_flag("--large", arguments.large, "Adds cases of over 2^31 elements");
  app.add_flag("--deterministic", arguments.deterministic,
               "Requires the same bits from every call with the same arguments");
  app.add_flag("--batch-invariant", arguments.batch_invariant,
               "Requires the same bits for a row whatever else is in the batch");
  app.add_flag("--strict", arguments.strict, "Counts warnings and declined inputs as findings");
  const auto read_level = [&](const std::string& text) {
    const std::optional<Level> level = from_name<Level>(text);
    if (!level)
      throw CLI::ValidationError("--fail-on",
                                 "expected " + join(names_of(Level{})) + ", got '" + text + "'");
    arguments.fail_on = *level;
  };
  app.add_option_function<std::string>(
         "--fail-on", read_level,
         "common, unusual or extreme (default); findings with a rarer trigger only warn")
      ->type_name("LEVEL");
  add_path(app, "--baseline", arguments.baseline, "FILE", "Waives the findings that it lists");
  app.add_flag("--update-baseline", arguments.update_baseline, "Adds a waiver for each new finding")
      ->needs("--baseline");
  app.add_option("--origin", arguments.origin)->group("");
  app.add_option("--payload", arguments.payload)->group("");
  app.add_option("--caller", arguments.caller)->expected(2)->group("");
}

void add_audit_options(CLI::App& audit, Arguments& arguments) {
  audit.add_option("--op", arguments.operations, "Functions to record just as they are called")
      ->type_name("PATTERN")
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->check([](const std::string& name) {
        return name.find('.', 1) < name.size() - 1 ? ""
                                                   : "expected MODULE.NAME, got '" + name + "'";
      });
  audit
      .add_option("--skip-op", arguments.skipped_operations, "Operations and kernels to leave out")
      ->type_name("PATTERN")
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  const auto read_shard = [&](const std::string& text) {
    std::smatch parts;
    if (std::regex_match(text, parts, std::regex(R"((\d{1,6})/(\d{1,6}))"))) {
      arguments.shard = std::stoul(parts[1]);
      arguments.shards = std::stoul(parts[2]);
    }
    if (parts.empty() || arguments.shard < 1 || arguments.shard > arguments.shards)
      throw CLI::ValidationError("--shard", "expected I/N with I from 1 to N, got '" + text + "'");
  };
  audit
      .add_option_function<std::string>("--shard", read_shard, "Only that share of the operations")
      ->type_name("I/N");
  audit.add_flag("--reuse", arguments.reuse,
                 "Does not vary a call again that has passed with the same source");
  audit.add_flag("--verbose", arguments.verbose, "Prints each operation's whole report");
  add_path(audit, "--emit", arguments.emit, "FILE", "Writes the operations as targets");
}

void add_task_options(CLI::App& verb, Arguments& arguments) {
  add_path(verb, "--against", arguments.against, "FILE",
           "The task of an answer in KernelBench's form");
  verb.add_option("--precision", arguments.precision, "Casts the inputs and both models")
      ->transform(CLI::IsMember({"fp32", "fp16", "bf16"}, CLI::ignore_case));
  verb.add_flag("--eval", arguments.eval, "Puts both models in eval mode");
  verb.add_flag("--copy-weights", arguments.copy_weights, "Gives the answer the task's weights");
  verb.add_option("--also", arguments.also, "What to try on such an answer too")
      ->transform(CLI::IsMember({"gradients", "layouts", "streams"}, CLI::ignore_case))
      ->delimiter(',')
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_grade_options(CLI::App& grade, Arguments& arguments) {
  add_task_options(grade, arguments);
  add_path(grade, "--out", arguments.out, "FILE",
           "Gets a line for each answer; a run resumes from it");
  grade.get_option("--out")->required();
  grade.add_flag("--unconfined", arguments.unconfined,
                 "Lets answers use the network, and write wherever you may");
  add_number<double>(grade, "--time-limit", arguments.time_limit, 1, 1e9, "a number from 1",
                     "For each answer, its import and its compiles included (default 600)");
  add_number<double>(grade, "--memory-limit", arguments.memory_limit, 0.1, 1e6, "a number from 0.1",
                     "For each answer, with its judge and its compilers (default 8)");
  grade.get_option("--memory-limit")->type_name("GIB");
  grade.add_option("--entry", arguments.entry)->group("");
  grade.add_option("--warm-socket", arguments.warm_socket)->group("");
}

void add_verbs(CLI::App& app, Arguments& arguments) {
  const auto verb = [&](const char* name, const char* help) {
    CLI::App* command = app.add_subcommand(name, help)->fallthrough();
    command->footer("See fusecheck --help for the options that all verbs share.");
    command->callback([&arguments, name] { arguments.verb = name; });
    return command;
  };
  const auto operands = [&](CLI::App* command, const char* name, const char* help) {
    return command->add_option(name, arguments.operands, help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  };
  operands(verb("list", "Prints target names, one a line"), "FILE",
           "Default: the built-in targets");
  CLI::App* check = verb("check", "Runs the corpus, then searches");
  operands(check, "TARGET", "Default: every correct built-in");
  add_task_options(*check, arguments);
  CLI::App* grade = verb("grade", "Checks many answers in KernelBench's form, each confined");
  operands(grade, "MANIFEST", "JSON lines, each with id, answer and task")->required()->expected(1);
  add_grade_options(*grade, arguments);
  CLI::App* audit =
      verb("audit", "Runs a command under the checkers, and varies its fused operations' calls");
  operands(audit, "COMMAND", "Such as: pytest tests/ -q. Options stand before it.")->required();
  add_audit_options(*audit, arguments);
  CLI::App* fuzz = verb("fuzz", "Runs a coverage-guided campaign, which resumes from the corpus");
  operands(fuzz, "TARGET", "Default: every correct built-in");
  add_task_options(*fuzz, arguments);
  add_path(*fuzz, "--ray", arguments.ray, "ADDRESS",
           "Spreads it over a Ray cluster; 'local' starts one");
  operands(verb("prune", "Removes the cases that a campaign kept and others have made needless"),
           "TARGET", "Default: every correct built-in");
  CLI::App* mutate =
      verb("mutate", "Plants faults in the device code, and reports those that a check would miss");
  operands(mutate, "TARGET", "Default: every correct built-in");
  add_number<int64_t>(*mutate, "--mutants", arguments.mutants, 1, 1'000'000,
                      "an integer from 1 to 1000000", "Faults for each target (default 100)");
  operands(verb("merge", "Copies other corpora's cases into the corpus"), "DIR", "A corpus")
      ->required();
  operands(verb("keep", "Copies a finding into the corpus, as a regression case"), "CASE",
           "A case file")
      ->required();
  operands(verb("report", "Renders saved findings"), "DIR", "A corpus, or a JSON report")
      ->required();
  CLI::App* replay =
      verb("replay", "Runs saved cases again, with the code of the plugin that each names");
  CLI::App* shrink = verb(
      "shrink", "Minimizes and explains a failing case, with the code of the plugin that it names");
  replay->add_flag("--sanitize", arguments.sanitize,
                   "Also under each of compute-sanitizer's tools; needs a GPU");
  CLI::App* show = verb("show", "Prints a case");
  show->add_flag("--python", arguments.python,
                 "As a script that needs only PyTorch and the target's own code; this runs the "
                 "code of the plugin that the case names");
  for (CLI::App* command : {replay, shrink, show}) {
    operands(command, "CASE", "A case file, or a folder of them")->required();
    command->add_option("--target", arguments.target, "Default: the target that the file names");
  }
  CLI::App* selftest =
      verb("selftest", "Hunts each specimen from scratch, and checks each correct kernel");
  operands(selftest, "NAME", "Default: every built-in");
  selftest->add_flag("--verbose", arguments.verbose, "Prints each target's whole report");
}

// Removes an audited command's words but its first, which are none of our options, and returns
// them.
std::vector<std::string> take_command_words(CLI::App& app, std::vector<std::string>& words) {
  const CLI::App* scope = &app;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const CLI::Option* option = scope->get_option_no_throw(*word);
    if (option == nullptr) option = app.get_option_no_throw(*word);
    if (word->starts_with('-')) {
      if (*word == "--" && scope != &app)
        word = words.erase(word) - 1;
      else if (option != nullptr && option->get_items_expected_min() > 0 && word + 1 != words.end())
        ++word;
    } else if (scope != &app) {
      std::vector<std::string> rest(word + 1, words.end());
      words.erase(word + 1, words.end());
      return rest;
    } else if (*word == "audit") {
      scope = app.get_subcommand("audit");
    } else {
      break;
    }
  }
  return {};
}

}  // namespace

std::variant<Arguments, int> parse_arguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Finds the input on which a fused GPU kernel is wrong, shrinks it, and says why.",
               "fusecheck");
  app.set_version_flag("--version", "fusecheck " FUSECHECK_VERSION);
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.require_subcommand(0, 1);
  add_shared_options(app, arguments);
  app.footer(
      "A TARGET is a built-in's name, file.py[::name] or plugin.so[::name].\n"
      "Exit status: 0 clean, 1 findings, 2 bad usage or input, 3 inconclusive.");

  add_verbs(app, arguments);

  try {
    std::vector<std::string> words(argv + 1, argv + argc);
    arguments.words = words;
    const std::vector<std::string> command_words = take_command_words(app, words);
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    arguments.operands.insert(arguments.operands.end(), command_words.begin(), command_words.end());
    if (arguments.cases == 0 && arguments.verb != "audit")
      throw CLI::ValidationError("--cases", "expected an integer from 1, got '0'");
    if (arguments.verb.empty())
      throw CLI::RequiredError(
          "A verb (list, check, grade, audit, fuzz, replay, shrink, show, report, keep, merge, "
          "prune, "
          "mutate or "
          "selftest)");
    if (arguments.gpus.size() > 1 &&
        !contains(std::array{"check", "fuzz", "replay", "shrink"}, arguments.verb))
      throw CLI::ValidationError("--gpu", arguments.verb + " takes one GPU");
    if (arguments.has_answer_options() && arguments.ray)
      throw CLI::ValidationError(
          "--ray", "it takes neither --against nor --also, nor an answer's other options");
    if (arguments.verb == "grade" && (arguments.json || arguments.html || arguments.junit ||
                                      arguments.sarif || arguments.update_baseline))
      throw CLI::ValidationError("grade", "it writes only --out; check one answer for a report");
    if (arguments.device == "all" &&
        (!contains(std::array{"check", "fuzz"}, arguments.verb) || arguments.ray))
      throw CLI::ValidationError("--device", "only check, and fuzz without --ray, take all");
    if (!arguments.gpus.empty() && arguments.device == "auto") arguments.device = "emulator";
    if (arguments.device == "cuda") arguments.gpus.clear();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitClean : kExitBadInput;
  }
  return arguments;
}

}  // namespace fusecheck
