#include <fmt/args.h>
#include <fmt/format.h>

#include "reports/words.h"

namespace fusecheck {
namespace {

const char* sentence_about_run(Why why) {
  switch (why) {
    case Why::interrupted: return "it was interrupted";
    case Why::unusable: return "it cannot be checked: {}";
    case Why::nodes_lost: return "the cluster's nodes were lost before it had ended";
    case Why::all_hidden: return "a waived finding keeps every result from being judged";
    case Why::stalled: return "most of the time went to cases that never ended: ";
    case Why::emulator_lacks: return "the emulator does not support ";
    case Why::mostly_unjudged: return "{} of {} cases could not be judged, mostly because ";
    case Why::few_cases: return "only {} cases were judged";
    case Why::few_cases_and_zeros: return "only {} cases were judged, and in {} zeros would pass";
    case Why::never_judged: return "{} was never judged: ";
    case Why::seldom_judged: return "{} was judged in only {} of {} cases: ";
    case Why::never_tried: return "{} was never judged: the run ended before any case had it";
    case Why::launch_unchecked: return "not all was checked: {}";
    case Why::not_varied: return "its calls could not be varied: {}";
    case Why::never_called: return "no call of it with tensors on the GPU was seen";
    case Why::nothing_audited: return "no launch and no call of a fused operation was seen";
    case Why::task_size_not_run: return "it could not be run at the task's own size: ";
    case Why::only_at_task_size:
      return "at the task's own size, which is too large to judge, it uses {}, and in no judged "
             "case";
    default: break;
  }
  return "{} of {} cases were outside their bound, but not far enough to call";
}

// Each {} takes one of the reason's arguments.
const char* sentence_for(Why why) {
  switch (why) {
    case Why::none: return "";
    case Why::quoted:
    case Why::unsupported: return "{}";
    case Why::others: return "other reasons";
    case Why::all_zeros: return "every result is zero";
    case Why::nothing_finite: return "no result is a finite number other than zero";
    case Why::zeros_would_pass: return "zeros would pass";
    case Why::near_bound: return "the error is within three times its bound";
    case Why::prepare_raises: return "prepare raises: {}";
    case Why::reference_raises: return "the reference raises: {}";
    case Why::output_too_large: return "an output has more than 2^24 elements or 12 dimensions";
    case Why::accidental_nan: return "the reference turns finite inputs into NaN";
    case Why::reference_overflows: return "the reference overflows in the case's dtype";
    case Why::rounding_decides_softmax:
      return "rounding decides a softmax, whose inputs are in the millions";
    case Why::raises_under_noise: return "the reference raises under rounding noise";
    case Why::reference_outside_bound: return "the reference itself falls outside the bound";
    case Why::nothing_to_compare: return "the reference returns nothing, and writes no argument";
    case Why::reference_lacks_gradient:
      return "the kernel has a backward, and the reference's outputs have none";
    case Why::declined: return "the kernel declines it: {}";
    case Why::declined_trait: return "the kernel declines it";
    case Why::refused: return "the kernel refuses it: {}";
    case Why::no_outputs: return "the kernel gives no outputs for the reference to see";
    case Why::operator_limit: return "PyTorch's own {} cannot take it: {}";
    case Why::harness_lacks: return "fusecheck does not support {}";
    case Why::compiler_limit: return "the compiler cannot take so large a case: {}";
    case Why::address_space:
      return "the case needs more address space than the {} MiB of ulimit -v";
    case Why::device_memory: return "the case needs too much device memory";
    case Why::earlier_call_fails: return "the call before it fails";
    case Why::cannot_tile: return "it cannot be tiled";
    case Why::addresses_only: return "a dry run checks only addresses";
    case Why::needs_own_process: return "a dry run needs a process of its own";
    case Why::dry_run_fails: return "in a dry run, {} fails the {} check";
    case Why::time_up: return "{} had not finished when the time was up";
    case Why::still_starting: return "the start of a worker had not finished when the time was up";
    case Why::too_slow: return "{} takes too long on a large case";
    case Why::host_memory: return "a large case takes too much memory";
    case Why::parent_lost: return "the worker's parent process was lost";
    case Why::never_ends: return "{} does not finish";
    case Why::crashes: return "{} crashes with {}";
    default: return sentence_about_run(why);
  }
}

}  // namespace

std::string describe(const Reason& reason) {
  const auto& [why, arguments] = reason;
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  for (const std::string& argument : arguments) values.push_back(argument);
  const bool has_place =
      (why == Why::prepare_raises || why == Why::reference_raises || why == Why::declined) &&
      !arguments.back().empty();
  return fmt::vformat(sentence_for(why), values) + (has_place ? ", at " + arguments.back() : "");
}

std::string describe(const Doubt& doubt) {
  return describe(doubt.reason) + describe(doubt.because);
}

Reason reason_from(const std::string& text) {
  for (auto why = Why::none; why <= Why::often_near_bound;
       why = static_cast<Why>(static_cast<int>(why) + 1)) {
    if (text == sentence_for(why) && text.find('{') == std::string::npos) return {why};
  }
  for (const Why why : {Why::harness_lacks, Why::unusable}) {
    const std::string_view sentence = sentence_for(why);
    const std::string_view start = sentence.substr(0, sentence.find('{'));
    if (text.starts_with(start)) return {why, {text.substr(start.size())}};
  }
  return {Why::quoted, {text}};
}

std::map<std::string, int64_t> describe(const Tally& tally) {
  std::map<std::string, int64_t> texts;
  for (const auto& [reason, cases] : tally) texts[describe(reason)] += cases;
  return texts;
}

std::map<std::string, int64_t> quote(const Tally& refusals) {
  std::map<std::string, int64_t> texts;
  for (const auto& [reason, cases] : refusals) {
    const Names& words = reason.arguments;
    const bool has_place = reason.why == Why::declined && !words[1].empty();
    texts[reason.why != Why::declined ? describe(reason)
                                      : words[0] + (has_place ? ", at " + words[1] : "")] += cases;
  }
  return texts;
}

std::vector<std::string> notes_of(const TargetRecord& record) {
  std::vector<std::string> notes = record.notes;
  if (record.tensor_cores.tf32 && record.answer)
    notes.emplace_back("the answer multiplies matrices in TF32");
  else if (record.tensor_cores.tf32)
    notes.emplace_back("the kernel multiplies matrices in TF32, which precision 'auto' allows");
  if (record.tensor_cores.fp8)
    notes.emplace_back(
        "tensor cores may sum fp8 products in 14 bits, which precision 'auto' allows");
  if (record.gpu && properties_of(*record.gpu).is_blackwell())
    notes.push_back("the model of the " + name_of(*record.gpu) +
                    " has not been compared with hardware");
  return notes;
}

}  // namespace fusecheck
