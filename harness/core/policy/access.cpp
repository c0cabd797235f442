#include "core/policy/access.h"

#include <map>

#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

std::string broken_copy_rule(const Access& access) {
  const int bytes = access.type.bytes();
  if (bytes != 4 && bytes != 8 && bytes != 16)
    return formatted("cp.async copies 4, 8 or 16 bytes, and a {} has {}; pick another type", access.type.name, bytes);
  if (access.policy.has("cg") && bytes != 16) return "PTX has cp.async.cg for 16 bytes alone; set type = \"uint4\"";
  return "";
}

// A prefetch has its `L2::` priority as a modifier. Other instructions take theirs as an operand, the cache hint.
bool takes_hint(const Access& access) {
  const Operation& does = access.does();
  return (does.moves_data() || does.uses_tma()) && access.policy.in(Slot::l2_priority) != nullptr;
}

std::string modifiers_in(const Access& access, Slot first, Slot last) {
  std::string text;
  for (const Modifier* row : access.policy.modifiers) {
    if (row->slot < first || row->slot > last) continue;
    text += row->slot == Slot::l2_priority && takes_hint(access) ? ".L2::cache_hint" : "." + row->name;
  }
  return text;
}

// The instructions of the operations that are not basic. A tensor copy's prefetch size is in its tensor map.
std::string further_instruction(const Access& access) {
  const Operation& does = access.does();
  const std::string hint = takes_hint(access) ? ".L2::cache_hint" : "";
  if (does.is_atomic()) {
    return formatted("{}{}.global.add{}.{}", does.ptx, modifiers_in(access, Slot::ordering, Slot::ordering), hint,
                     access.type.name);
  }
  if (does.fills_shared()) {
    return formatted("{}{}.shared::cta.global.mbarrier::complete_tx::bytes{}", does.ptx,
                     access.op == Op::bulk_tensor ? ".2d" : "", hint);
  }
  if (access.op == Op::bulk_prefetch) return "cp.async.bulk.prefetch.L2.global" + hint;
  if (access.op == Op::tex) return "tex.1d.v4.u32.s32";
  return access.op == Op::discard ? "discard.global.L2" : "applypriority.global.L2::evict_normal";
}

std::string fence_of(const Policy& policy) {
  return policy.fences() ? "the fence of " + policy.in(Slot::ordering)->name : "";
}

SassForm further_form(const Access& access, int arch) {
  SassForm form{.opcode = access.does().sass_global, .modifiers = {}, .hint = hint_of(access)};
  std::string modifiers;
  if (access.does().is_atomic()) {
    const Modifier* ordering = access.policy.in(Slot::ordering);
    modifiers = "ADD." + (ordering != nullptr ? ordering->sass(arch, access.op) : "STRONG.GPU");
    if (access.op == Op::red && arch < 90) form.opcode = "RED";
  } else {
    static const std::map<Op, const char*> fixed{{Op::bulk, "S.G"},         {Op::bulk_tensor, "2D"},
                                                 {Op::bulk_prefetch, "L2"}, {Op::tex, "LZ"},
                                                 {Op::discard, "RML2"},     {Op::applypriority, "DML2"}};
    modifiers = fixed.at(access.op);
  }
  for (const std::string& word : split(modifiers, '.')) form.modifiers.insert(word);
  form.beside = fence_of(access.policy);
  if (const std::uint32_t bytes = prefetch_bytes(access.policy); bytes > 0)
    form.beside = formatted("a promotion of {} bytes", bytes);
  return form;
}

}  // namespace

std::uint32_t prefetch_bytes(const Policy& policy) {
  if (policy.has("L2::64B")) return 64;
  if (policy.has("L2::128B")) return 128;
  return policy.has("L2::256B") ? 256 : 0;
}

std::string unfit_type_reason(const Access& access) {
  const Operation& does = access.does();
  const DataType& type = access.type;
  if (does.uses_tma() && type.bytes() != 16)
    return formatted("{} moves 16 bytes for each thread; set type = \"uint4\" or leave it out", does.name);
  if (does.is_atomic() && type.name != "u32" && type.name != "u64")
    return formatted(R"({} adds whole numbers here; set type = "u32" or "u64")", does.name);
  if (access.op == Op::tex && type.bytes() != 4 && type.bytes() != 8 && type.bytes() != 16)
    return formatted("tex fetches 4, 8 or 16 bytes here, and a {} has {}; pick another type", type.name, type.bytes());
  return "";
}

std::string broken_rule(const Access& access) {
  const Policy& policy = access.policy;
  for (const Modifier* row : policy.modifiers) {
    if (!contains(row->ops, access.op)) {
      return formatted("PTX forbids `.{}` on a {}; set op = \"{}\" or pick another policy", row->name,
                       name_of(access.op), name_of(row->ops.front()));
    }
    if (row->slot == Slot::non_coherent && access.addressing == Addressing::generic)
      return "PTX has `.nc` only as ld.global.nc; set addressing = \"global\" or pick another policy";
  }
  if (policy.spelled_for.value_or(access.op) != access.op) {
    return formatted("the policy is spelled as a {0} but the stream is a {1}; set op = \"{0}\" or pick another policy",
                     name_of(*policy.spelled_for), name_of(access.op));
  }
  if (access.addressing == Addressing::generic && !access.does().takes_generic_address())
    return formatted("{} {}; set addressing = \"global\"", access.does().name,
                     is_basic(access.op) ? "reads global memory alone" : "is generated for global addresses alone");
  return access.op == Op::cp_async ? broken_copy_rule(access) : "";
}

std::string unsupported_reason(const Access& access, int arch) {
  const auto needs = [](const std::string& what, int least) {
    return formatted("{} needs sm_{} or later", what, least);
  };
  const Operation& does = access.does();
  // Older GPUs have atomics and textures too, in instructions that the audit does not know.
  const bool for_the_audit = does.is_atomic() || access.op == Op::tex;
  if (arch < does.least_arch)
    return needs(formatted("{}{}", for_the_audit ? "a stream of " : "", does.name), does.least_arch);
  if (access.addressing == Addressing::generic && arch < 20) return needs("generic addressing", 20);
  for (const Modifier* row : access.policy.modifiers) {
    if (arch < row->least_arch) return needs(row->name, row->least_arch);
  }
  if (does.moves_data() && arch < access.type.least_arch())
    return needs(formatted("a {}-byte access ({})", access.type.bytes(), access.type.name), access.type.least_arch());
  return "";
}

std::string ptx_instruction(const Access& access) {
  if (!is_basic(access.op)) return further_instruction(access);
  const Policy& policy = access.policy;
  const Operation& does = access.does();
  const std::string space = access.addressing == Addressing::global ? ".global" : "";
  if (!does.moves_data()) return does.ptx + space + (policy.modifiers.empty() ? ".L2" : "." + policy.name());
  const std::string ordering = modifiers_in(access, Slot::ordering, Slot::ordering);
  if (does.fills_shared()) {
    const Modifier* cache = policy.in(Slot::cache_operator);
    return formatted("{}{}.{}.shared{}{}", does.ptx, ordering, cache != nullptr ? cache->name : "ca", space,
                     modifiers_in(access, Slot::non_coherent, Slot::l2_prefetch));
  }
  return formatted("{}{}{}{}.{}", does.ptx, ordering, space,
                   modifiers_in(access, Slot::cache_operator, Slot::l2_prefetch), access.type.name);
}

std::string ptx_createpolicy(const Access& access, const std::string& destination) {
  if (!takes_hint(access)) return "";
  return formatted("createpolicy.fractional.{}.b64 {}, {:#}", access.policy.in(Slot::l2_priority)->name, destination,
                   access.fraction);
}

std::string Hint::text() const { return sixteenths == 16 ? priority : formatted("{}({}/16)", priority, sixteenths); }

// ptxas multiplies the fraction by 15.99 and keeps the whole part, which stands for one sixteenth more.
std::optional<Hint> hint_of(const Access& access) {
  if (!takes_hint(access)) return std::nullopt;
  return Hint{access.policy.in(Slot::l2_priority)->name,
              static_cast<int>(static_cast<float>(access.fraction) * 15.99F) + 1};
}

std::string SassForm::text() const {
  std::vector<std::string> words(modifiers.begin(), modifiers.end());
  if (hint) words.push_back(hint->text());
  if (!beside.empty()) words.push_back(beside);
  return words.empty() ? "a plain " + opcode : formatted("{} with {}", opcode, joined(words, ", "));
}

bool stays_in_l1(const Access& access, int arch) {
  return access.does().uses_l1 && stays_in_l1(as_compiled(access, arch).policy) &&
         (access.may_use_l1 || access.policy.has("nc"));
}

bool compiles_alike(const Access& access, const Policy& policy, int arch) {
  Access other = access;
  other.policy = policy;
  return sass_form(access, arch) == sass_form(other, arch);
}

std::optional<Policy> compiles_as_another(const Access& access, int arch) {
  if (arch >= 70 || access.policy.modifiers.empty()) return std::nullopt;
  for (const char* name : {"default", "cg", "cs", "nc"}) {
    Access other = access;
    other.policy = parse_policy(name);
    if (other.policy.modifiers == access.policy.modifiers) break;
    if (broken_rule(other).empty() && compiles_alike(access, other.policy, arch)) return other.policy;
  }
  return std::nullopt;
}

Access as_compiled(Access access, int arch) {
  const bool loses_cg = access.policy.has("nc") && arch >= 50;
  const bool loses_ordering =
      access.does().fills_registers() && access.policy.has("L1::evict_first") && !access.policy.fences();
  std::erase_if(access.policy.modifiers, [&](const Modifier* row) {
    return (loses_cg && row->name == "cg") || (loses_ordering && row->slot == Slot::ordering);
  });
  const bool nc_or_strong = access.policy.has("nc") || sass_form(access, arch).modifiers.contains("STRONG");
  if (arch == 80 && nc_or_strong && access.policy.has("L2::256B"))
    access.policy.modifiers.back() = parse_policy("L2::128B").modifiers.front();
  if (access.policy.has("relaxed.cta") && sass_form(access, arch).modifiers.contains("SYS"))
    access.policy.modifiers.front() = parse_policy("relaxed.sys").modifiers.front();
  if (std::optional<Policy> other = compiles_as_another(access, arch)) access.policy = std::move(*other);
  return access;
}

SassForm sass_form(const Access& access, int arch) {
  if (!is_basic(access.op)) return further_form(access, arch);
  const Policy& policy = access.policy;
  const Operation& does = access.does();
  // On Kepler, LDG is the load through the read-only cache, and no other.
  const bool global = access.addressing == Addressing::global && (arch >= 50 || policy.has("nc"));
  SassForm form{.opcode = global ? does.sass_global : does.sass_generic, .modifiers = {}, .hint = hint_of(access)};
  form.beside = fence_of(policy);
  if (!does.moves_data()) {
    const Modifier* level = policy.in(Slot::prefetch_level);
    const char* into_l2 = policy.has("L2::evict_last") ? "PML2" : "PF2";
    form.modifiers.insert(level != nullptr ? level->sass(arch, access.op) : into_l2);
    return form;
  }
  const bool copies = does.fills_shared();
  if (copies && policy.has("cg")) form.modifiers.insert("BYPASS");
  for (const Modifier* row : policy.modifiers) {
    if (policy.has(row->implied_by) || (copies && row->slot == Slot::cache_operator)) continue;
    for (const std::string& word : split(row->sass(arch, access.op), '.')) {
      if (!word.empty()) form.modifiers.insert(word);
    }
  }
  if (arch < 70) return form;
  // From sm_70 to sm_75 every access names a scope. A weak one says SYS, and so does a strong one with an L1 priority.
  const bool prioritised = policy.in(Slot::l1_priority) != nullptr && !policy.has("L1::evict_normal");
  if (arch < 80 && (prioritised || !form.modifiers.contains("STRONG"))) {
    std::erase_if(form.modifiers, [](const std::string& word) { return word == "CTA" || word == "GPU"; });
    form.modifiers.insert("SYS");
  }
  return form;
}

}  // namespace cacheprobe::inline core
