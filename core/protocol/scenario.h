#pragma once

#include "core/protocol/tensor_messages.h"

namespace graphstep {

/// Where a replay's inputs come from. Without a run, files or kept replays, they are the captured ones.
struct InputChoice {
    /// A retrace, whose random numbers are taken too.
    int run = no_id;
    /// The first replay takes the captured inputs, and each later one the next retrace's.
    bool in_turn = false;
    /// One .safetensors file, or a .npy file for each input.
    std::vector<std::string> files;
    /// Changing it has the files read again.
    int revision = 0;
    /// The numbers of the program's own replays, which are taken in turn, each with the state that it had.
    std::vector<std::int64_t> kept_replays;
    bool operator==(const InputChoice&) const = default;
};

/// A what-if: the target is overwritten when the replay gets there.
struct Edit {
    TensorQuery target;
    /// A number, numbers in brackets, an array file, "reference", or a Python expression.
    std::string value;
    /// The op whose variables an expression uses, if it may be one.
    OpId op = no_id;
    bool operator==(const Edit&) const = default;
};

enum class ReferenceKind {
    none,
    unedited,  ///< the same replay without its what-ifs
    model,     ///< the ops that the model itself ran on these inputs
    file,      ///< another capture, given the same inputs and random numbers
    eager,     ///< the same replay, with PyTorch's own ops in place of each compiled kernel
    replay,    ///< another of the program's kept replays
};

inline constexpr int most_replays = 10'000;
inline constexpr std::int64_t default_budget_bytes = 1'000'000'000;

/// Everything besides the capture that decides a replay's values. Each request carries it, so the engine
/// keeps nothing that a restart would lose.
struct Scenario {
    InputChoice inputs;
    /// How many replays follow one another, each starting from the state that the last one left.
    int replays = 1;
    std::vector<Edit> edits;
    ReferenceKind reference = ReferenceKind::none;
    std::string reference_file;
    /// Changing it has that file read again.
    int reference_revision = 0;
    /// The memory that checkpoints may keep alive.
    std::int64_t budget_bytes = default_budget_bytes;
    /// The user has allowed the compiled kernels in the capture and its reference to run. They are code.
    bool runs_kernels = false;
    /// For `ReferenceKind::replay`.
    std::int64_t reference_replay = 0;
    bool operator==(const Scenario&) const = default;
};

inline constexpr std::string_view how_to_allow_kernels =
    "If you trust the file, allow that with --run-kernels";

/// "replay 700", with the program's own number if the scenario's replays are kept ones. `replay` is from 0.
std::string replay_name(const Scenario& scenario, int replay);
/// "the capture's inputs", "replays 3 and 12 of the program": what a search goes through.
std::string inputs_text(const Scenario& scenario, const Capture& capture);
/// Every kept replay, in order.
void take_kept_replays_in_turn(Scenario& scenario, const Capture& capture);
bool is_edited_at(const Scenario& scenario, ReplayPosition replay_position);
/// A replay for the captured call and for each retrace.
void take_calls_in_turn(Scenario& scenario, const Capture& capture);
/// On the captured inputs the model's ops are the replay's, so those give way to all the calls in turn.
void compare_with_model(Scenario& scenario, const Capture& capture);

NLOHMANN_JSON_SERIALIZE_ENUM(ReferenceKind, {{ReferenceKind::none, "none"},
                                             {ReferenceKind::unedited, "unedited"},
                                             {ReferenceKind::model, "model"},
                                             {ReferenceKind::file, "file"},
                                             {ReferenceKind::eager, "eager"},
                                             {ReferenceKind::replay, "replay"}})
GRAPHSTEP_DECLARE_JSON(InputChoice);
GRAPHSTEP_DECLARE_JSON(Edit);
GRAPHSTEP_DECLARE_JSON(Scenario);

}  // namespace graphstep
