#pragma once

#include <span>

#include "core/gpu/gpu.h"

namespace graphstep {

/// Makes a stream current for as long as it lives.
class StreamScope {
public:
    StreamScope(Gpu& gpu, StreamHandle stream);
    StreamScope(const StreamScope&) = delete;
    StreamScope& operator=(const StreamScope&) = delete;
    ~StreamScope();

private:
    Gpu& gpu_;
    StreamHandle earlier_;
};

/// Streams that nothing else uses while it lives. Destroying a graph frees the cuBLAS workspace of the stream
/// it was captured on, so no two graphs may share one. Each stream keeps a workspace, so they are reused.
class StreamLease {
public:
    StreamLease(Gpu& gpu, int count);
    StreamLease(const StreamLease&) = delete;
    StreamLease& operator=(const StreamLease&) = delete;
    ~StreamLease();

    StreamHandle operator[](int stream) const { return streams_[stream]; }
    StreamHandle origin() const { return streams_.front(); }
    /// `fork` makes the other streams wait for the origin, and `join` makes the origin wait for them.
    void fork() const;
    void join() const;

private:
    Gpu& gpu_;
    std::vector<StreamHandle> streams_;
};

}  // namespace graphstep
