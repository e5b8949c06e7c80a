// The verbs that take case files: replay, shrink and show.
#include <cstdio>

#include "cli/sanitize.h"
#include "cli/session.h"
#include "cli/verbs.h"
#include "cli/workers.h"
#include "harness/common/error.h"
#include "reports/script.h"
#include "reports/terminal.h"

namespace fusecheck {
namespace {

struct Job {
  std::string path;
  Case subject;
  FoundTarget target;
  bool in_folder = false;
};

struct Loaded : CaseFile {
  std::string path;
  bool in_folder = false;
};

std::vector<Loaded> load_all(const Arguments& arguments) {
  std::vector<Loaded> files;
  for (const std::string& path : arguments.operands) {
    if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) {
      files.push_back({load_case_file(path), path});
      continue;
    }
    const std::vector<std::filesystem::path> inside = case_files(path, true);
    if (inside.empty()) throw InputError("the folder " + path + " holds no case");
    for (const std::filesystem::path& file : inside)
      files.push_back({load_case_file(file), file, true});
  }
  return files;
}

FoundTarget target_for(Session& session, const CaseFile& file) {
  const std::string& spec = session.arguments.target;
  if (spec.empty()) return session.find(file.plugin, file.target);
  std::vector<FoundTarget> targets = session.find(spec);
  return targets.size() == 1 ? std::move(targets[0]) : session.find(spec, file.target);
}

// Every case is checked against its target before any runs.
std::vector<Job> plan(Session& session, const std::vector<Loaded>& files) {
  std::vector<Job> jobs;
  for (const Loaded& file : files) {
    const std::string& path = file.path;
    try {
      Job& job =
          jobs.emplace_back(Job{path, file.subject, target_for(session, file), file.in_folder});
      adopt(job.target.space, job.subject);
    } catch (const InputError& error) {
      throw InputError("cannot run the case " + path + ": " + error.what());
    }
  }
  return jobs;
}

int show_script(const Arguments& arguments) {
  const std::vector<Loaded> files = load_all(arguments);
  if (files.size() > 1) throw InputError("--python takes one case");
  Session session(arguments);
  Job job = std::move(plan(session, files)[0]);
  Runner runner(session.workers(job.target.plugin, 1)[0], job.target.space, arguments.strict);
  // Only a run tells whether the kernel uses TF32 or an autotuner.
  const Outcome run = runner.run(job.subject, {.impatient = true});
  Outcome outcome = runner.run(job.subject, {.sample = true, .tensor_cores = run.tensor_cores});
  if (outcome.status != Status::judged)
    throw InputError("cannot write a script for " + job.path + ": " + outcome.reason);
  outcome.sample.tiles = run.sample.tiles;
  outcome.sample.steady = run.sample.steady;
  if (run.sample.steady && run.sample.steady->measure == Deviation::Measure::edge) {
    for (double& limit : outcome.sample.limits[run.sample.steady->array])
      limit *= 0.4;  // within one bound
  }
  outcome.sample.autotuned = std::ranges::any_of(run.symptoms, [](const Symptom& symptom) {
    return std::ranges::count(symptom.details, "autotune", &Detail::label) > 0;
  });
  print(render_script(files[0], job.target.space.signature, outcome.sample));
  return kExitClean;
}

// Replays each case, lets `follow_up` work on the record, and reports it.
template <class F>
int run_cases(const Arguments& arguments, F follow_up) {
  const std::vector<Loaded> files = load_all(arguments);
  Session session(arguments);
  if (arguments.sanitize && session.run.device != "cuda") {
    throw InputError("--sanitize needs a GPU; the emulator's own checkers are always on");
  }
  RunRecord folders;  // their cases are reported together, by target
  for (const Job& job : plan(session, files)) {
    Runner runner(session.workers(job.target.plugin, 1)[0], job.target.space, arguments.strict);
    std::string log;
    TargetRecord record = replay(runner, job.subject, log);
    std::fputs(log.c_str(), stderr);
    if (arguments.sanitize)
      sanitize(worker_setup(arguments, "cuda", job.target.plugin), job.target.space, job.subject,
               record);
    for (Finding& finding : record.findings) {
      finding.case_file = job.path;
      finding.replay_target = arguments.target;
      follow_up(runner, session.archive(job.target), finding);
    }

    if (job.in_folder) {
      merge(folders, record);
    } else {
      session.report(std::move(record));
    }
  }
  for (TargetRecord& record : folders.targets) session.report(std::move(record));
  return session.finish();
}

}  // namespace

int replay_verb(const Arguments& arguments) {
  return run_cases(arguments, [](Runner&, const Archive&, Finding&) {});
}

int shrink_verb(const Arguments& arguments) {
  const int status =
      run_cases(arguments, [](Runner& runner, const Archive& archive, Finding& finding) {
        std::optional<Investigation> result =
            investigate(runner, {finding.subject, finding.symptom});
        if (!result) return;
        finding = std::move(result->finding);
        save_finding(archive, runner.space(), finding);
      });
  if (status == kExitClean) std::fputs("fusecheck: no case fails\n", stderr);
  return status;
}

int show_verb(const Arguments& arguments) {
  if (arguments.python) return show_script(arguments);
  for (const CaseFile& file : load_all(arguments)) print(render_case_file(file));
  return kExitClean;
}

}  // namespace fusecheck
