#include "harness/cases/corpus.h"

#include <fmt/format.h>

#include "harness/cases/case_json.h"
#include "harness/cases/layout.h"
#include "harness/common/files.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace fs = std::filesystem;
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20U;

std::string operation_folder(const std::string& target) {
  std::string folder = target.substr(0, std::min<size_t>(target.find('/'), 100));
  for (char& c : folder) {
    if (std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-') c = '_';
  }
  return folder.empty() ? "_" : folder;
}

// The stored strides are the truth. Where the traits do not give them, the layout is custom.
void mark_custom_layouts(std::vector<TensorCase>& tensors) {
  std::vector<TensorCase> derived = tensors;
  lay_out(derived);
  const auto differs = [&](size_t i) { return derived[i].layout != tensors[i].layout; };
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::optional<int64_t> shares = tensors[i].layout.shares;
    if (shares && (differs(i) || differs(*shares))) {
      throw InputError(tensors[i].name +
                       " shares a storage, so its layout must follow from its traits");
    }
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    std::vector<Trait>& traits = tensors[i].traits;
    if (!differs(i)) {
      traits = derived[i].traits;
      continue;
    }
    std::erase_if(traits, [](const Trait& trait) { return trait.kind != TraitKind::repeated; });
    traits.push_back({TraitKind::custom});
  }
}

}  // namespace

std::string format_case_file(const CaseFile& file) {
  Json json{{"format", kCaseFormat}, {"target", file.target}};
  if (!file.plugin.empty()) json["plugin"] = file.plugin;
  json["signature"] = file.signature;
  if (file.kind) json["finding"] = {{"kind", name_of(*file.kind)}, {"summary", file.summary}};
  json["case"] = to_json(file.subject);
  return write_json(json, true);
}

CaseFile parse_case_file(std::string_view text) {
  const Json json = parse_versioned(text, "a fusecheck case", "case", kCaseFormat);
  const JsonReader root(json);
  CaseFile file{.target = root["target"].text(),
                .signature = root["signature"].text(),
                .subject = read_case(root["case"])};
  if (root.has("plugin")) file.plugin = root["plugin"].text();
  if (root.has("finding")) {
    file.kind = root["finding"]["kind"].choice<Kind>();
    if (root["finding"].has("summary")) file.summary = root["finding"]["summary"].text();
  }
  parse_signature(file.signature);
  mark_custom_layouts(file.subject.arguments);
  mark_custom_layouts(file.subject.gradients);
  return file;
}

CaseFile load_case_file(const fs::path& path) {
  try {
    return parse_case_file(read_file(path, kMaxFileBytes));
  } catch (const InputError& error) {
    throw InputError("cannot read the case " + path.string() + ": " + error.what());
  }
}

fs::path save_case_file(const fs::path& corpus, const CaseFile& file) {
  uint64_t hash = 0;
  for (const char c : file.target + write_json(to_json(file.subject), false)) {
    hash = mix(hash + static_cast<unsigned char>(c));
  }
  const fs::path path =
      corpus / operation_folder(file.target) /
      fmt::format("{}-{:08x}.json", file.kind ? name_of(*file.kind) : "case", hash >> 32U);
  if (std::error_code error; !fs::exists(path, error)) write_file(path, format_case_file(file));
  return path;
}

std::vector<fs::path> corpus_files(const fs::path& corpus, const std::string& target) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(corpus / operation_folder(target), missing)) {
    // Hidden files are editors' and macOS's.
    if (lower_case(entry.path().extension().string()) == ".json" &&
        !entry.path().filename().string().starts_with('.')) {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace fusecheck
