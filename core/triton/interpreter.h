#pragma once

#include <array>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <span>

#include "core/triton/program.h"

// Runs a Triton kernel on host memory. Its programs run one after another, so races inside it do not show.
namespace graphstep::triton {

using Grid = std::array<std::int64_t, 3>;

struct KernelArgument {
    Element value = 0;
    /// For a pointer, the bytes that may be reached through it.
    std::span<std::byte> storage;
};

/// A load, store or atomic outside the storage of its pointer. It is left out, and a load gives 0.
struct BadAccess {
    int parameter = 0;
    bool writes = false;
    /// In elements from the pointer: the first bad one, and the range of the good ones.
    std::int64_t offset = 0;
    std::int64_t begin = 0;
    std::int64_t end = 0;
    /// `Instruction::place`
    int place = 0;
};

/// `tl.device_assert` has failed, or a pointer that the kernel made from an integer leads nowhere.
class KernelFault : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct KernelLaunch {
    Grid grid{};
    std::vector<KernelArgument> arguments;
    /// Whether the kernel may use these bytes through a pointer that it has made from an integer. If it is
    /// not set, such a pointer is `Unsupported`.
    std::function<bool(std::span<std::byte>)> is_mapped;
};

/// The bytes of one argument that a launch reads, or writes, counted from its pointer.
struct Reach {
    std::int64_t begin = std::numeric_limits<std::int64_t>::max();
    std::int64_t end = std::numeric_limits<std::int64_t>::min();
    /// Those that it uses twice count twice.
    std::int64_t used_bytes = 0;
};
/// By parameter, and whether it is written.
using Reaches = std::map<std::pair<int, bool>, Reach>;

class Machine;
using Handler = std::function<void(Machine&, const Instruction&)>;

class Interpreter {
public:
    /// Throws `Unsupported`.
    explicit Interpreter(Program program);
    const Program& program() const { return program_; }

    /// Returns the first bad access of each instruction. Throws `KernelFault` or `Unsupported`.
    std::vector<BadAccess> run(const KernelLaunch& launch) const;
    /// Touches no memory. Nothing if the program does not say, or if it would take long.
    std::optional<Reaches> find_reaches(const KernelLaunch& launch) const;

private:
    void run_programs(const Region& body, Machine& machine) const;
    void find_handlers(const Region& region);

    Program program_;
    /// By `Instruction::index`.
    std::vector<Handler> handlers_;
};

}  // namespace graphstep::triton
