// Holds the policy table to the real assembler, for every combination of its rows.
#include <deque>

#include "code/sass/data_flow.h"
#include "core/policy/snippet.h"
#include "core/support/decimal.h"
#include "core/support/files.h"
#include "core/support/process.h"
#include "core/support/text.h"
#include "cuda/disassemble.h"
#include "cuda/toolkit.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

constexpr std::size_t spacing = 32;  // Each access has an offset of its own, by which it is found in the SASS.

std::vector<Access> every_access() {
  std::vector<Access> accesses;
  for (const Policy& policy : all_combinations()) {
    for (const Addressing addressing : {Addressing::global, Addressing::generic}) {
      for (const Operation& does : operations) {
        const DataType type = parse_data_type(does.fills_shared() ? "uint4" : "u32");
        accesses.push_back(
            {.op = named<Op>(does.name).value(), .addressing = addressing, .policy = policy, .type = type});
      }
    }
    if (policy.modifiers.size() > 1) continue;
    for (const char* type : {"u16", "u32", "u64"})
      accesses.push_back({Op::cp_async, Addressing::global, policy, parse_data_type(type)});
  }
  return accesses;
}

// One line of PTX.
std::string statement(const Access& access, std::size_t number) {
  const std::string create = ptx_createpolicy(access, "policy");
  const Operation& does = access.does();
  const OperandNames names{.address = does.fills_shared() ? "base" : formatted("base+{}", number * spacing),
                           .shared = "place",
                           .lanes = {does.stores() ? "sum" : "word"}};
  return formatted("{}{} {};{}\n", create.empty() ? "" : create + "; ", ptx_instruction(access),
                   ptx_operands(access, names), does.fills_registers() ? " add.u32 sum, sum, word;" : "");
}

// Its first statement is on its second line.
std::string entry_of(const std::string& name, const std::string& statements) {
  return formatted(
      ".visible .entry {}(.param .u64 in) {{ .reg .b64 policy, base, out; .reg .u32 word, sum, place; "
      "ld.param.u64 out, [in]; mov.u32 sum, %tid.x; shl.b32 place, sum, 4; mad.wide.u32 base, sum, 16, out;\n"
      "{}red.global.add.u32 [out], sum; }}\n",
      name, statements);
}

class Assembler : public testing::TestWithParam<int> {
 protected:
  static bool we_accept(const Access& access) {
    return clash_in(access.policy).empty() && broken_rule(access).empty() &&
           unsupported_reason(access, GetParam()).empty();
  }

  [[nodiscard]] std::filesystem::path cubin() const { return folder_.path() / "trial.cubin"; }

  // ptxas itself, since NVRTC takes quadratic time over a long list of errors.
  [[nodiscard]] ProcessResult assemble(const std::string& entries) const {
    const std::filesystem::path source = folder_.path() / "trial.ptx";
    replace_file(source, formatted(".version 8.7 .target sm_{} .address_size 64 {}", GetParam(), entries));
    return run_process({find_toolkit_file("CACHEPROBE_PTXAS", {"ptxas"}, cuda_package("cuda-nvcc-tools")), "-arch",
                        arch_name(GetParam()), source, "-o", cubin()});
  }

  // ptxas names every line that it refuses.
  [[nodiscard]] std::vector<bool> it_accepts(const std::vector<Access>& accesses) const {
    std::string statements;
    for (const Access& access : accesses) statements += statement(access, 0);
    std::vector<bool> accepted(accesses.size(), true);
    for (const std::string& line : split(assemble(entry_of("trial", statements)).errors, '\n')) {
      const std::size_t at = line.find(", line ");
      if (at != std::string::npos && line.find("; error") != std::string::npos)
        accepted.at(leading_integer<std::size_t>(line.substr(at + 7)).value() - 2) = false;
    }
    return accepted;
  }

  // What became of each, as the audit reads it. Copies all go to one place, which keeps them in order.
  [[nodiscard]] std::vector<std::string> emitted(const std::vector<Access>& accesses) const {
    constexpr std::size_t in_a_kernel = 64;
    std::string entries;
    std::map<std::string, std::deque<std::size_t>> copies;
    for (std::size_t first = 0; first < accesses.size(); first += in_a_kernel) {
      const std::string name = formatted("from{}", first);
      std::string statements;
      for (std::size_t i = first; i < std::min(first + in_a_kernel, accesses.size()); ++i) {
        statements += statement(accesses[i], i + 1);
        if (accesses[i].does().fills_shared()) copies[name].push_back(i);
      }
      entries += entry_of(name, statements);
    }
    const ProcessResult result = assemble(entries);
    EXPECT_EQ(result.exit_code, 0) << result.errors;
    std::vector<std::string> forms(accesses.size());
    for (const auto& [name, function] : parse_listing(disassemble(read_file(cubin()), GetParam(), kernel_cache()))) {
      for (const AccessSite& site : trace_accesses(function, 0, [](std::size_t) { return Origins{0}; })) {
        const Instruction& instruction = function.code[site.index];
        SassForm form{instruction.opcode, site.access.policy};
        if (site.descriptor.kind != Descriptor::Kind::plain) form.hint = site.descriptor.hint;
        const std::string operands = joined(instruction.operands, ",");
        if (operation(site.access.op.value()).fills_shared()) {
          forms.at(copies[name].at(0)) = form.text();
          copies[name].pop_front();
        } else {
          const auto offset = leading_integer<std::size_t>(operands.substr(operands.find('+') + 1), 16);
          forms.at(offset.value() / spacing - 1) = form.text();
        }
      }
    }
    return forms;
  }

 private:
  TemporaryFolder folder_;
};

INSTANTIATE_TEST_SUITE_P(, Assembler, testing::Values(75, 80, 90, 120),
                         [](const testing::TestParamInfo<int>& arch) { return arch_name(arch.param); });

TEST_P(Assembler, AcceptsExactlyWhatWeAccept) {
  const std::vector<Access> all = every_access();
  ASSERT_GT(all.size(), 200'000U);
  std::vector<std::string> disagreements;
  constexpr std::ptrdiff_t at_once = 32768;
  for (auto first = all.begin(); first != all.end();) {
    const std::vector<Access> some(first, first + std::min(at_once, all.end() - first));
    const std::vector<bool> accepted = it_accepts(some);
    for (std::size_t i = 0; i < some.size(); ++i, ++first) {
      if (accepted[i] != we_accept(some[i]))
        disagreements.push_back((accepted[i] ? "it accepts " : "it refuses ") + statement(some[i], 0));
    }
  }
  EXPECT_THAT(disagreements, testing::IsEmpty()) << disagreements.size();
}

TEST_P(Assembler, EmitsWhatWeExpect) {
  std::vector<Access> legal = every_access();
  std::erase_if(legal, [](const Access& access) { return !we_accept(access); });
  for (int hundredths = 1; GetParam() >= 80 && hundredths < 100; ++hundredths) {
    legal.push_back(
        {Op::load, Addressing::global, parse_policy("L2::evict_last"), parse_data_type("u32"), hundredths / 100.0});
  }
  ASSERT_GT(legal.size(), 200U);
  const std::vector<std::string> forms = emitted(legal);
  std::vector<std::string> surprises;
  for (std::size_t i = 0; i < legal.size(); ++i) {
    const std::string expected = sass_form(as_compiled(legal[i], GetParam()), GetParam()).text();
    if (forms[i] != expected)
      surprises.push_back(formatted("{} became {}, not {}", ptx_instruction(legal[i]), forms[i], expected));
  }
  EXPECT_THAT(surprises, testing::IsEmpty()) << surprises.size();
}

}  // namespace
}  // namespace cacheprobe::test
