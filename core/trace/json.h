#pragma once

#include <nlohmann/json.hpp>

#include <algorithm>
#include <string>

#include "core/trace/capture.h"

// The JSON form of the trace's values, as the capture file and the protocol carry them.
// A field that is absent takes its default, so adding a field needs no migration.

#define GRAPHSTEP_DECLARE_JSON(Type)             \
    void to_json(Json& json, const Type& value); \
    void from_json(const Json& json, Type& value)  // NOLINT(bugprone-macro-parentheses)

#define GRAPHSTEP_JSON_WRITE(field) write_field(json, #field, value.field);
#define GRAPHSTEP_JSON_READ(field) read_field(json, #field, value.field);
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GRAPHSTEP_DEFINE_JSON(Type, ...)                                             \
    void to_json(Json& json, const Type& value) {                                    \
        json = Json::object();                                                       \
        NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(GRAPHSTEP_JSON_WRITE, __VA_ARGS__)) \
    }                                                                                \
    void from_json(const Json& json, Type& value) {                                  \
        NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(GRAPHSTEP_JSON_READ, __VA_ARGS__))  \
    }
// NOLINTEND(bugprone-macro-parentheses)

namespace graphstep {

using Json = nlohmann::json;

/// Serialises, replacing bytes that are not UTF-8 (a file name may hold any).
std::string json_text(const Json& json, int indent = -1);
/// Parses, and throws `InputError` on nesting deep enough to exhaust the stack of later readers.
Json parse_json(std::string_view text);

/// JSON has no NaN or infinity, so those travel as "nan", "inf" and "-inf".
Json real_to_json(double value);
double real_from_json(const Json& json);

template <typename T>
void write_field(Json& json, const char* key, const T& value) {
    if constexpr (std::is_same_v<T, double>) {
        json[key] = real_to_json(value);
    } else if constexpr (std::is_same_v<T, std::vector<double>>) {
        std::ranges::transform(value, std::back_inserter(json[key] = Json::array()), real_to_json);
    } else if constexpr (requires { value.has_value(); }) {
        if (value) {
            write_field(json, key, *value);
        }
    } else {
        json[key] = value;
    }
}

template <typename T>
void read_field(const Json& json, const char* key, T& value) {
    if (const auto found = json.find(key); found != json.end()) {
        if constexpr (std::is_same_v<T, double>) {
            value = real_from_json(*found);
        } else if constexpr (std::is_same_v<T, std::vector<double>>) {
            std::transform(found->begin(), found->end(), std::back_inserter(value), real_from_json);
        } else if constexpr (requires { value.has_value(); }) {
            if (!found->is_null()) {
                read_field(json, key, value.emplace(typename T::value_type{}));
            }
        } else {
            found->get_to(value);
        }
    }
}

template <typename Value, typename View>
void to_json(Json& json, const Interned<Value, View>& value) {
    json = value.get();
}

GRAPHSTEP_DECLARE_JSON(Verdict);
GRAPHSTEP_DECLARE_JSON(Severity);
GRAPHSTEP_DECLARE_JSON(Evidence);
GRAPHSTEP_DECLARE_JSON(StorageOrigin);
GRAPHSTEP_DECLARE_JSON(OpKind);
GRAPHSTEP_DECLARE_JSON(HostEventKind);
GRAPHSTEP_DECLARE_JSON(RunKind);
GRAPHSTEP_DECLARE_JSON(RecordingSource);
GRAPHSTEP_DECLARE_JSON(Peers);
GRAPHSTEP_DECLARE_JSON(Membership);
GRAPHSTEP_DECLARE_JSON(Remote);
GRAPHSTEP_DECLARE_JSON(Interval);
GRAPHSTEP_DECLARE_JSON(Port);
GRAPHSTEP_DECLARE_JSON(Frame);
GRAPHSTEP_DECLARE_JSON(Consequence);
GRAPHSTEP_DECLARE_JSON(MemoryAccess);
GRAPHSTEP_DECLARE_JSON(MemoryOwner);
GRAPHSTEP_DECLARE_JSON(FindingDiagram);
GRAPHSTEP_DECLARE_JSON(Finding);
GRAPHSTEP_DECLARE_JSON(OutputFigures);
GRAPHSTEP_DECLARE_JSON(KeptReplay::Reason);
GRAPHSTEP_DECLARE_JSON(KeptReplay);
GRAPHSTEP_DECLARE_JSON(CheckOptions);
GRAPHSTEP_DECLARE_JSON(Environment);
GRAPHSTEP_DECLARE_JSON(Deviation);
GRAPHSTEP_DECLARE_JSON(OpError);
GRAPHSTEP_DECLARE_JSON(OperandError);
GRAPHSTEP_DECLARE_JSON(OutputError);
GRAPHSTEP_DECLARE_JSON(ValueComparison);
GRAPHSTEP_DECLARE_JSON(NonFiniteSource);
GRAPHSTEP_DECLARE_JSON(ReplayablePart);
GRAPHSTEP_DECLARE_JSON(ReplayCheck);
GRAPHSTEP_DECLARE_JSON(Spread);
GRAPHSTEP_DECLARE_JSON(CudaNodeKind);
GRAPHSTEP_DECLARE_JSON(Execution);
GRAPHSTEP_DECLARE_JSON(GpuEventKind);
GRAPHSTEP_DECLARE_JSON(CudaNode);
GRAPHSTEP_DECLARE_JSON(CapturePlace);
GRAPHSTEP_DECLARE_JSON(UnrecordedWork);
GRAPHSTEP_DECLARE_JSON(RaceKind);
GRAPHSTEP_DECLARE_JSON(GraphRace);
GRAPHSTEP_DECLARE_JSON(GraphTrial);
GRAPHSTEP_DECLARE_JSON(GpuFault);
GRAPHSTEP_DECLARE_JSON(GpuTrace);

}  // namespace graphstep
