#pragma once

#include <fstream>

#include "core/log/capture_file.h"
#include "core/trace/collective.h"
#include "tests/core/fixtures.h"

namespace graphstep {

/// A step of one rank, which works for `work_ns` and then reduces until `end_ns`. The ops are mul, relu,
/// all_reduce of relu's result, and add of that.
inline Capture rank_capture(Membership job, std::int64_t work_ns, std::int64_t end_ns, double factor = 2) {
    Capture capture =
        CaptureBuilder().run().op("mul", 1, {factor}).op("relu", 2).op("all_reduce", 3).op("add", 4).capture;
    capture.options = {.target = "the step at train.py:1", .device = "cpu", .made_by = RecordingSource::step};
    capture.environment.job = std::move(job);
    capture.verdict = Verdict::replayable;
    Run& run = capture.runs.front();
    Op& reduce = run.ops.edit(2);
    capture.symbols.operators[reduce.operator_id] = {
        "collective::all_reduce", "", {"outputs", "inputs", "received", "group", "ranks"}};
    run.storages.edit(3).origin = StorageOrigin::received;
    const Argument reduced{Argument::List{{TensorRef{2}}}};
    reduce.arguments = {reduced,
                        reduced,
                        {Argument::List{{TensorRef{3}}}},
                        {InternedString("0")},
                        {Argument::Integers{0, 1, 2}}};
    reduce.results = {};
    reduce.reads = {2, 3};
    reduce.writes = {2};
    run.ops.edit(3).arguments.front() = {TensorRef{2}};
    run.ops.edit(3).reads = {2};
    run.times.edit(1) = {10, work_ns - 10};
    run.times.edit(2) = {work_ns, end_ns - work_ns};
    run.times.edit(3) = {end_ns, 1'000'000};
    run.duration_ns = end_ns + 1'000'000;
    return capture;
}

inline void save_capture(const Capture& capture, const std::filesystem::path& file) {
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file).close();
    write_capture(file, capture);
}

}  // namespace graphstep
