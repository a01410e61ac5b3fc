#pragma once

#include <filesystem>
#include <map>

#include "core/engine/distributed/collective_ops.h"

namespace graphstep {

/// Appends this process's collectives to its rank log, each before it begins, so that a hang or a kill loses
/// none. It also logs the signal that ends the process. Only one may exist at a time.
class RankLogWriter {
public:
    explicit RankLogWriter(const std::filesystem::path& file);
    RankLogWriter(const RankLogWriter&) = delete;
    RankLogWriter& operator=(const RankLogWriter&) = delete;
    ~RankLogWriter();

    void add(const CollectiveCall& call, const std::vector<Frame>& stack);
    std::int64_t calls() const { return calls_; }

private:
    std::map<std::vector<Frame>, int> stacks_;
    std::map<std::string, int> sites_;
    std::int64_t calls_ = 0;
};

/// A hash of the tensors' values, which is the same in every process.
std::uint64_t fingerprint(const std::vector<at::Tensor>& tensors);

}  // namespace graphstep
