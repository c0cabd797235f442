// Holds the operations that are not basic, and the orderings that fence, to the real assembler.
#include "code/audit/load_order.h"
#include "core/policy/snippet.h"
#include "core/support/decimal.h"
#include "core/support/text.h"
#include "cuda/disassemble.h"
#include "cuda/toolkit.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

// Every policy of up to three modifiers that an operation's own grammar has a place for. What it has no place for is
// written into its instruction one modifier at a time, in another test.
std::vector<Access> further_accesses() {
  std::vector<Policy> policies = all_combinations();
  std::erase_if(policies, [](const Policy& policy) { return policy.modifiers.size() > 2; });
  for (const Modifier& row : policy_table()) {
    for (std::size_t i = 0, known = policies.size(); row.fences() && i < known; ++i) {
      Policy fenced = policies[i];
      fenced.modifiers.insert(fenced.modifiers.begin(), &row);
      if (policies[i].in(Slot::ordering) == nullptr) policies.push_back(fenced);
    }
  }
  std::vector<Access> accesses;
  for (const Operation& does : all_operations) {
    const Op op = named<Op>(does.name).value();
    for (const Policy& policy : policies) {
      const Access access{
          .op = op, .policy = policy, .type = parse_data_type(does.uses_tma() || op == Op::tex ? "uint4" : "u32")};
      const auto has_place = [&](const Modifier* row) {
        return contains(row->ops, op) || (does.is_atomic() && row->slot == Slot::ordering);
      };
      const bool is_fenced_load_or_store = policy.fences() && (op == Op::load || op == Op::store);
      if (is_basic(op) ? is_fenced_load_or_store : std::ranges::all_of(policy.modifiers, has_place))
        accesses.push_back(access);
    }
  }
  return accesses;
}

// One line of PTX.
std::string further_statement(const Access& access, const std::string& instruction) {
  const std::string create = ptx_createpolicy(access, "policy");
  const Operation& does = access.does();
  const bool fetches = access.op == Op::tex;
  const OperandNames names{.address = fetches ? "out" : "base",
                           .shared = "place",
                           .lanes = fetches ? std::vector<std::string>{"word", "y", "z", "w"}
                                            : std::vector<std::string>{does.stores() ? "sum" : "word"},
                           .bytes = "512",
                           .barrier = "place+512",
                           .coordinates = fetches ? "place" : "place, place",
                           .addend = "place"};
  return formatted("{}{} {};{}\n", create.empty() ? "" : create + "; ", instruction, ptx_operands(access, names),
                   does.fills_registers() ? " add.u32 sum, sum, word;" : "");
}

// Its first statement is on its second line.
std::string further_entry(std::size_t number, const std::string& statements) {
  return formatted(
      ".visible .entry k{}(.param .u64 in) {{ .reg .b64 policy, base, out; .reg .u32 word, y, z, w, sum, place; "
      "ld.param.u64 out, [in]; mov.u32 sum, %tid.x; shl.b32 place, sum, 7; mad.wide.u32 base, sum, 128, out;\n"
      "{}st.shared.u32 [place], sum; }}\n",
      number, statements);
}

class FurtherAssembler : public testing::TestWithParam<int>, protected Scratch {
 protected:
  static bool we_accept(const Access& access) {
    return clash_in(access.policy).empty() && broken_rule(access).empty() &&
           unsupported_reason(access, GetParam()).empty();
  }

  [[nodiscard]] ProcessResult assemble(const std::string& entries) const {
    const std::string source =
        file("trial.ptx", formatted(".version 8.7 .target sm_{} .address_size 64 {}", GetParam(), entries));
    return run_process({find_toolkit_file("CACHEPROBE_PTXAS", {"ptxas"}, cuda_package("cuda-nvcc-tools")), "-arch",
                        arch_name(GetParam()), source, "-o", path("trial.cubin")});
  }

  // ptxas names every line that it refuses.
  [[nodiscard]] std::vector<bool> it_accepts(const std::vector<std::string>& statements) const {
    std::vector<bool> accepted(statements.size(), true);
    for (const std::string& line : split(assemble(further_entry(0, joined(statements, ""))).errors, '\n')) {
      const std::size_t at = line.find(", line ");
      if (at != std::string::npos && line.find("; error") != std::string::npos)
        accepted.at(leading_integer<std::size_t>(line.substr(at + 7)).value() - 2) = false;
    }
    return accepted;
  }
};

INSTANTIATE_TEST_SUITE_P(, FurtherAssembler, testing::Values(75, 80, 90, 120),
                         [](const testing::TestParamInfo<int>& arch) { return arch_name(arch.param); });

TEST_P(FurtherAssembler, AcceptsExactlyWhatWeAccept) {
  const std::vector<Access> all = further_accesses();
  ASSERT_GT(all.size(), 4000U);
  const std::vector<std::string> statements =
      transformed(all, [](const Access& access) { return further_statement(access, ptx_instruction(access)); });
  const std::vector<bool> accepted = it_accepts(statements);
  std::vector<std::string> disagreements;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (accepted[i] != we_accept(all[i]))
      disagreements.push_back((accepted[i] ? "it accepts " : "it refuses ") + statements[i]);
  }
  EXPECT_THAT(disagreements, testing::IsEmpty()) << disagreements.size();
}

TEST_P(FurtherAssembler, RefusesTheModifiersThatWeRefuse) {
  std::vector<std::string> statements;
  for (const Operation& does : std::span(all_operations).subspan(operations.size())) {
    const Access plain{.op = named<Op>(does.name).value(), .policy = {}, .type = parse_data_type("u32")};
    for (const Modifier& row : policy_table()) {
      const bool is_in_it = contains(split(ptx_instruction(plain), '.'), row.name);
      if (contains(row.ops, plain.op) || is_in_it) continue;
      std::string instruction = ptx_instruction(plain);
      statements.push_back(
          further_statement(plain, instruction.insert(std::string_view(does.ptx).size(), "." + row.name)));
    }
  }
  ASSERT_GT(statements.size(), 200U);
  const std::vector<bool> accepted = it_accepts(statements);
  for (std::size_t i = 0; i < statements.size(); ++i) EXPECT_FALSE(accepted[i]) << statements[i];
}

TEST_P(FurtherAssembler, EmitsWhatWeExpect) {
  std::vector<Access> legal = further_accesses();
  std::erase_if(legal, [](const Access& access) {
    return !we_accept(access) || (access.policy.fences() && access.policy.modifiers.size() > 2);
  });
  ASSERT_GT(legal.size(), 50U);
  std::string entries;
  for (std::size_t i = 0; i < legal.size(); ++i)
    entries += further_entry(i, further_statement(legal[i], ptx_instruction(legal[i])));
  const ProcessResult result = assemble(entries);
  ASSERT_EQ(result.exit_code, 0) << result.errors;
  const auto functions = parse_listing(disassemble(read_file(path("trial.cubin")), GetParam(), kernel_cache()));
  std::vector<std::string> surprises;
  for (std::size_t i = 0; i < legal.size(); ++i) {
    const Access& access = legal[i];
    const SassFunction& function = functions.at(formatted("k{}", i));
    const std::vector<AccessSite> sites =
        trace_accesses(function, 0, [](std::size_t) { return Origins{0}; }, {.further = {access.op}});
    ASSERT_EQ(sites.size(), 1U) << ptx_instruction(access);
    SassForm found{function.code[sites[0].index].opcode, sites[0].access.policy};
    if (sites[0].descriptor.kind != Descriptor::Kind::plain) found.hint = sites[0].descriptor.hint;
    SassForm expected = sass_form(as_compiled(access, GetParam()), GetParam());
    expected.beside = "";
    const bool empties =
        std::ranges::any_of(function.code, [](const Instruction& each) { return each.mnemonic == "CCTL.IVALL"; });
    const std::string missing = missing_fence(function, sites[0], access.policy);
    if (found != expected || sites[0].access.op != access.op || !missing.empty() ||
        empties != access.policy.empties_l1())
      surprises.push_back(formatted("{} became {}, not {} ({}, {})", ptx_instruction(access), found.text(),
                                    expected.text(), empties, missing));
  }
  EXPECT_THAT(surprises, testing::IsEmpty()) << surprises.size() << "\n" << joined(surprises, "\n");
}

}  // namespace
}  // namespace cacheprobe::test
