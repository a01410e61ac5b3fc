#pragma once

namespace graphstep {

/// While one lives, this thread's ops are graphstep's own or lie inside a kernel, and stay out of the log.
class OwnWork {
public:
    OwnWork() { ++depth; }
    OwnWork(const OwnWork&) = delete;
    OwnWork& operator=(const OwnWork&) = delete;
    ~OwnWork() { --depth; }

    static bool is_under_way() { return depth > 0; }

private:
    static inline thread_local int depth = 0;
};

/// While one lives, this thread's allocations, CUDA events and waits are graphstep's own, and not logged.
class Unwatched {
public:
    Unwatched() { ++depth; }
    Unwatched(const Unwatched&) = delete;
    Unwatched& operator=(const Unwatched&) = delete;
    ~Unwatched() { --depth; }

    static bool is_under_way() { return depth > 0; }

private:
    static inline thread_local int depth = 0;
};

}  // namespace graphstep
