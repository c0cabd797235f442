#pragma once

#include "core/capture/json.h"
#include "core/result/result.h"
#include "core/support/json_keys.h"

// The keys of a stored result's parts, for both json.cpp and json_reader.cpp.

namespace cacheprobe::inline core {

// A key that is left out, or null, where there is no value.
template <class Type>
void nullable_key(KeyWriter json, const char* key, const std::optional<Type>& value, bool writes_null = false) {
  if (value) json.required(key, *value);
  if (!value && writes_null) json.required(key, nullptr);
}

template <class Json, class Type>
void nullable_key(KeyReader<Json> json, const char* key, std::optional<Type>& value, bool /*writes_null*/ = false) {
  if (json.object.contains(key) && !json.object.at(key).is_null()) json.required(key, value.emplace());
}

void json_keys(auto& json, MaybeConst<Metric> auto& metric) {
  json.required("value", metric.value);
  json.required("source", metric.source);
  json.optional("min", metric.min);
  json.optional("max", metric.max);
  json.optional("uncertainty", metric.uncertainty, metric.uncertainty > 0);
  json.optional("from", metric.from);
  json.optional("unit", metric.unit);
}

void json_keys(auto& json, MaybeConst<Finding> auto& finding) {
  json.required("id", finding.id);
  json.required("text", finding.text);
  json.optional("topic", finding.topic);
  json.optional("weight", finding.weight, !finding.topic.empty());
}

// Its name is the key that it stands under.
void json_keys(auto& json, MaybeConst<CrossCheck> auto& check) {
  json.required("status", check.outcome);
  json.optional("reason", check.reason);
}

void json_keys(auto& json, MaybeConst<CheckedExpectation> auto& checked) {
  json.required("metric", checked.expectation.metric);
  json.optional("min", checked.expectation.min);
  json.optional("max", checked.expectation.max);
  json.optional("relative_to", checked.expectation.relative_to);
  json.optional("verdicts", checked.expectation.verdicts);
  json.optional("line", checked.expectation.where.line, true);
  json.required("status", checked.outcome);
  json.optional("reason", checked.reason);
}

void json_keys(auto& json, MaybeConst<Listing> auto& listing) {
  json.required("ptx", listing.ptx);
  json.required("sass", listing.sass);
}

void json_keys(auto& json, MaybeConst<SourceExcerpt> auto& excerpt) {
  json.required("file", excerpt.file);
  json.required("first_line", excerpt.first_line);
  json.required("lines", excerpt.lines);
}

void json_keys(auto& json, MaybeConst<ProgramKernel> auto& kernel) {
  json.required("kernel", kernel.name);
  json.required("launches", kernel.launches);
  json.required("time_us", kernel.time_us);
  json.optional("note", kernel.note);
}

void json_keys(auto& json, MaybeConst<SelfTest> auto& test) {
  json.required("driver", test.driver);
  json.required("host", test.host);
  json.required("target", test.target);
}

void json_keys(auto& json, MaybeConst<TunedCode> auto& code) {
  json.required("kernel", code.kernel);
  json.required("arch", code.arch);
  json.required("image", code.image);
  digest_key(json, "code_digest", code.code_digest);
  json.required("policies", code.policies);
}

void json_keys(auto& json, MaybeConst<Gain> auto& gain) {
  json.required("value", gain.value);
  json.required("min", gain.low);
  json.required("max", gain.high);
}

void json_keys(auto& json, MaybeConst<Tuning::Finalist> auto& finalist) {
  json.required("policies", finalist.policies);
  json.required("time_us", finalist.time_us);
  json.required("gain", finalist.gain);
  json.required("winner", finalist.is_winner);
  json.optional("refused", finalist.refused);
}

void json_keys(auto& json, MaybeConst<Tuning::Elsewhere> auto& elsewhere) {
  json.required("state", elsewhere.state);
  json.required("gain", elsewhere.gain);
}

void json_keys(auto& json, MaybeConst<Tuning::Edit> auto& edit) {
  json.required("file", edit.file);
  json.required("line", edit.line);
  json.required("accesses", edit.accesses);
  json.optional("before", edit.before);
  json.optional("after", edit.after);
  json.optional("advice", edit.advice);
  json.optional("triton", edit.triton);
  json.optional("unwritable", edit.unwritable);
  json.optional("generated", edit.is_generated, edit.is_generated);
}

void json_keys(auto& json, MaybeConst<Tuning> auto& tuning) {
  json.required("kernels", tuning.kernels);
  json.required("laps", tuning.repeats);
  json.required("finished", tuning.finished);
  json.required("baseline_time_us", tuning.baseline_us);
  json.required("finalists", tuning.finalists);
  json.optional("output", tuning.output);
  json.optional("elsewhere", tuning.elsewhere);
  json.optional("left_behind", tuning.left_behind);
  json.optional("edits", tuning.edits);
  json.optional("edit_functions", tuning.edit_functions);
  nullable_key(json, "edited_gain", tuning.edited_gain);
  json.optional("edits_untried", tuning.edits_untried);
}

void argument_keys(auto& json, MaybeConst<ArgumentRef> auto& argument) {
  nullable_key(json, "arg", argument.index, true);
  nullable_key(json, "arg_offset", argument.offset);
  json.required("arg_name", argument.name);
}

void json_keys(auto& json, MaybeConst<AccessResult> auto& access) {
  json.required("op", access.op);
  argument_keys(json, access.argument);
  json.required("file", access.file);
  json.required("line", access.line);
  json.required("policy", access.policy);
  json.required("metrics", access.metrics.values);
  json.required("absent", access.metrics.absent);
  json.optional("prediction", access.prediction.values);
}

void json_keys(auto& json, MaybeConst<BufferResult> auto& buffer) {
  argument_keys(json, buffer.argument);
  json.required("bytes", buffer.bytes);
  json.required("metrics", buffer.metrics.values);
  json.required("absent", buffer.metrics.absent);
}

// `inputs` follows these keys. It is a bit mask here and a list there, so each direction converts it.
void json_keys(auto& json, MaybeConst<AccessFacts> auto& facts) {
  json.required("op", facts.op);
  json.required("space", facts.space);
  json.count("bytes", facts.bytes, 1024);
  json.required("policy", facts.policy);
  json.required("modifiers", facts.modifiers);
  json.required("in_loop", facts.in_loop);
  json.required("guarded", facts.guarded);
  json.required("source", facts.source);
  json.count("count", facts.count, 1 << 24);
  json.optional("argument", facts.argument);
  json.optional("argument_name", facts.argument_name);
}

// An access's last keys. Its facts, or the name of its stream, come before them.
void access_keys(auto json, MaybeConst<AccessAudit> auto& access) {
  if (access.facts) json.optional("library", access.facts->library, access.facts->library);
  json.required("ptx", access.ptx);
  json.required("sass", access.sass);
  json.required("verdict", access.verdict);
  json.optional("hint", access.hint);
  json.optional("reason", access.reason);
}

// A point's "sass" object, up to its accesses.
void sass_keys(auto json, MaybeConst<PointResult> auto& point) {
  json.required("verdict", point.audit.verdict);
  json.optional("reason", point.audit.reason);
  json.optional("assembler", point.audit.stand_in);
  json.optional("kernel", point.kernel);
  json.optional("digest", point.code_digest);
}

}  // namespace cacheprobe::inline core
