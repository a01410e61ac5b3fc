// Buffers laid out with the real headers' newest structs, walked by the real CUPTI, which needs no driver for
// that.

#include "core/cuda/cupti_records.h"

#include <gtest/gtest.h>

#include <cstring>

namespace graphstep {
namespace {

#if CUPTI_API_VERSION >= 130100
using KernelRecord = CUpti_ActivityKernel11;
#elif CUPTI_API_VERSION >= 130000
using KernelRecord = CUpti_ActivityKernel10;
#else
using KernelRecord = CUpti_ActivityKernel9;
#endif

// The numbers in scripts/gpu_host/measure/cupti.py, which calls CUPTI without its headers.
static_assert(CUPTI_ACTIVITY_KIND_MEMCPY == 1 && CUPTI_ACTIVITY_KIND_MEMSET == 2 &&
              CUPTI_ACTIVITY_KIND_DRIVER == 4 && CUPTI_ACTIVITY_KIND_RUNTIME == 5 &&
              CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL == 10 && CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION == 39);
static_assert(CUPTI_CB_DOMAIN_RESOURCE == 3 && CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED == 20);
static_assert(offsetof(KernelRecord, name) == 104);
static_assert(offsetof(CUpti_ResourceData, resourceDescriptor) == 16);
static_assert(offsetof(CUpti_GraphData, node) == 16 && offsetof(CUpti_GraphData, originalNode) == 24);
static_assert(mark_kind == 5 && CUPTI_ACTIVITY_FLAG_FLUSH_FORCED == 1);

class CuptiBuffer : public testing::Test {
protected:
    template <typename Record>
    Record& add(CUpti_ActivityKind kind) {
        auto* record = new (bytes.data() + filled) Record{};
        record->kind = kind;
        filled += sizeof(Record);
        return *record;
    }

    template <typename Record>
    Record& add_work(CUpti_ActivityKind kind, std::uint64_t start) {
        auto& record = add<Record>(kind);
        record.start = start;
        record.end = start + 50;
        record.streamId = 7;
        record.correlationId = start + 1;
        record.graphNodeId = (std::uint64_t{3} << 32) + start;
        return record;
    }

    Activity decode() {
        Activity activity;
        decode_buffer({bytes.data(), filled}, activity);
        return activity;
    }

    alignas(8) std::array<std::uint8_t, 4096> bytes{};
    std::size_t filled = 0;
};

TEST_F(CuptiBuffer, WorkKeepsItsTimesStreamAndIds) {
    auto& kernel = add_work<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 100);
    kernel.name = "_Z4stepPf";
    kernel.gridX = 12;
    kernel.gridY = 3;
    kernel.gridZ = 2;
    add_work<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, 200).copyKind =
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    add_work<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, 300);
    add_work<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 400);

    const Activity activity = decode();
    ASSERT_EQ(activity.records.size(), 4);
    const std::array kinds{GpuEventKind::kernel, GpuEventKind::copy, GpuEventKind::fill,
                           GpuEventKind::kernel};
    const std::array names{"_Z4stepPf", "memcpy to host", "memset", ""};
    for (std::uint64_t index = 0; const ActivityRecord& record : activity.records) {
        const std::uint64_t start = 100 * (index + 1);
        EXPECT_EQ(record.kind, kinds[index]);
        EXPECT_EQ(record.name, names[index++]);
        EXPECT_EQ(
            std::tuple(record.start_ns, record.end_ns, record.stream, record.correlation, record.node_id),
            std::tuple(start, start + 50, 7U, start + 1, (std::uint64_t{3} << 32) + start));
    }
    EXPECT_EQ(activity.records[0].grid, (LaunchSize{12, 3, 2}));
    EXPECT_EQ(activity.dropped, 0);
}

TEST_F(CuptiBuffer, CallsAreNamedAndOnlyOurMarksCount) {
    for (const CUpti_ExternalCorrelationKind kind : {mark_kind, CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0}) {
        auto& mark = add<CUpti_ActivityExternalCorrelation>(CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION);
        mark.externalKind = kind;
        mark.externalId = kind == mark_kind ? 41 : 99;
        mark.correlationId = 5;
    }
    auto& launch = add<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_RUNTIME);
    launch.cbid = CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000;
    launch.start = 10;
    launch.end = 20;
    launch.correlationId = 5;
    add<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_DRIVER).cbid = CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;

    const Activity activity = decode();
    EXPECT_EQ(activity.marks, (std::map<std::uint32_t, std::uint64_t>{{5, 41}}));
    ASSERT_EQ(activity.records.size(), 2);
    EXPECT_EQ(activity.records[0].name, "cudaGraphLaunch");
    EXPECT_EQ(
        std::tuple(activity.records[0].start_ns, activity.records[0].end_ns, activity.records[0].correlation),
        std::tuple(10U, 20U, 5U));
    EXPECT_EQ(activity.records[1].name, "cuLaunchKernel");
}

TEST_F(CuptiBuffer, OtherKindsAreSkippedAndAnEmptyBufferGivesNothing) {
    EXPECT_TRUE(decode().records.empty());
    add<CUpti_ActivityName>(CUPTI_ACTIVITY_KIND_NAME);
    add_work<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, 300);
    const Activity activity = decode();
    ASSERT_EQ(activity.records.size(), 1);
    EXPECT_EQ(activity.records[0].start_ns, 300);
}

}  // namespace
}  // namespace graphstep
