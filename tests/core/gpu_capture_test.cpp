#include <gtest/gtest.h>

#include "core/device/driver/driver_gpu.h"
#include "core/gpu/errors.h"
#include "core/gpu/open_graph.h"
#include "core/gpu/streams.h"
#include "core/protocol/fault_search.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

// Streams that have been leased once are kept for the process, so their GPU must last as long.
device::DriverGpu& lasting_gpu() {
    static device::DriverGpu gpu;
    return gpu;
}

class Capturing : public testing::Test {
protected:
    void launch(int stream, const std::string& name) {
        gpu.driver.launch(gpu.stream_of(streams[stream]),
                          {{CudaNodeKind::kernel, name}, [this, name] { ran += name; }});
    }

    static int code_of(const std::function<void()>& action) {
        try {
            action();
            return 0;
        } catch (const GpuError& error) {
            return error.code;
        }
    }

    device::DriverGpu& gpu = lasting_gpu();
    StreamLease streams{gpu, 3};
    StreamScope on_origin{gpu, streams.origin()};
    std::unique_ptr<CudaGraph> graph = gpu.new_graph();
    std::string ran;
};

TEST_F(Capturing, NodesGoToTheOpThatAddedThemEvenOnALibrarysOwnStream) {
    OpenGraph capture(gpu, *graph);
    launch(0, "_Z1av");
    EXPECT_EQ(capture.claim_new_nodes(0), 1);
    EXPECT_EQ(capture.claim_new_nodes(1), 0) << "a view adds nothing";
    streams.fork();
    launch(1, "b");
    launch(1, "c");
    launch(0, "d");
    EXPECT_EQ(capture.claim_new_nodes(2), 3);
    streams.join();
    launch(0, "e");
    EXPECT_EQ(capture.claim_new_nodes(3), 1);
    capture.finish();
    EXPECT_EQ(ran, "") << "captured work does not run";

    std::map<std::string, std::pair<OpId, std::set<std::string>>> found;
    for (KernelId id = 0; id < std::ssize(capture.nodes()); ++id) {
        const CudaNode& node = capture.nodes()[id];
        found[node.name].first = node.op;
        for (const KernelId need : node.needs) {
            EXPECT_LT(need, id) << "each beginning of the list must hold all that it needs";
            found[node.name].second.insert(capture.nodes()[need].name);
        }
    }
    const decltype(found) expected{{"a()", {0, {}}},
                                   {"b", {2, {"a()"}}},
                                   {"c", {2, {"b"}}},
                                   {"d", {2, {"a()"}}},
                                   {"e", {3, {"a()", "c", "d"}}}};
    EXPECT_EQ(found, expected);
}

TEST_F(Capturing, OneOpMayAddAVeryLongChain) {
    OpenGraph capture(gpu, *graph);
    for (int node = 0; node < 200'000; ++node) {
        launch(0, "k");
    }
    EXPECT_EQ(capture.claim_new_nodes(0), 200'000);
    EXPECT_EQ(capture.last_unjoined(), no_id);
}

TEST_F(Capturing, TheUnjoinedNodeIsTheOneThatFailsTheCapture) {
    OpenGraph capture(gpu, *graph);
    streams.fork();
    launch(2, "left behind");
    capture.claim_new_nodes(0);
    launch(0, "fine");
    capture.claim_new_nodes(1);
    EXPECT_EQ(capture.nodes().at(capture.last_unjoined()).op, 0);
    EXPECT_EQ(code_of([&] { capture.finish(); }), cuda_error::capture_unjoined);
    EXPECT_FALSE(sticky_error(gpu));
}

TEST_F(Capturing, NoCaptureIsLeftOpenWhetherBrokenOrNot) {
    for (const bool broken : {false, true}) {
        {
            graph = gpu.new_graph();
            OpenGraph capture(gpu, *graph);
            streams.fork();
            const StreamScope elsewhere(gpu, streams[1]);
            launch(1, "a");
            capture.claim_new_nodes(0);
            if (broken) {
                EXPECT_EQ(code_of([&] { gpu.synchronize(); }), cuda_error::capture_unsupported);
                EXPECT_EQ(capture.claim_new_nodes(1), 0) << "a broken graph must not be read";
            }
            EXPECT_EQ(capture.intact(), !broken);
        }
        for (int stream = 0; stream < 3; ++stream) {
            EXPECT_EQ(gpu.capture_state(streams[stream]).status, CaptureState::Status::none);
        }
        EXPECT_EQ(code_of([&] { graph->instantiate(); }) != 0, broken)
            << "an intact one is joined, and ends well";
    }
}

TEST_F(Capturing, AStreamInAnotherCaptureIsNotThisOnes) {
    OpenGraph capture(gpu, *graph);
    const StreamScope elsewhere(gpu, streams[1]);
    EXPECT_FALSE(capture.takes_current_stream());
    const std::unique_ptr<CudaGraph> other = gpu.new_graph();
    other->begin();
    EXPECT_FALSE(capture.takes_current_stream());
    EXPECT_EQ(code_of([&] { streams.fork(); }), cuda_error::capture_merge);
    EXPECT_EQ(code_of([&] { other->end(); }), cuda_error::capture_invalidated);
}

TEST_F(Capturing, LeasesNeverShareAStreamAndReuseThoseGivenBack) {
    std::set<StreamHandle> seen{streams[0], streams[1], streams[2]};
    for (int round = 0; round < 2; ++round) {
        const StreamLease more(gpu, 40);
        for (int stream = 0; stream < 40; ++stream) {
            seen.insert(more[stream]);
        }
        EXPECT_EQ(seen.size(), 43);
    }
}

TEST(GpuErrors, EachCaptureErrorIsFoundInPyTorchsMessageAndHasItsOwnAdvice) {
    device::DriverGpu gpu;
    std::set<std::string_view> causes{capture_advice(0).cause};
    for (int code = 900; code <= 908; ++code) {
        EXPECT_EQ(capture_code_in(gpu, "CUDA error: " + gpu.error_text(code) + "\nSearch for"), code);
        EXPECT_TRUE(causes.insert(capture_advice(code).cause).second) << code;
    }
    EXPECT_EQ(capture_code_in(gpu, "Cannot copy between CPU and CUDA tensors"), 0);
}

TEST(GpuErrors, OnlyAnErrorThatStaysIsSticky) {
    struct Passing : device::DriverGpu {
        void synchronize() override { ++calls == 1 ? device::fail(1) : DriverGpu::synchronize(); }
        int calls = 0;
    } gpu;
    EXPECT_FALSE(sticky_error(gpu));
    gpu.driver.fault(cuda_error::illegal_address, "as this test wants");
    EXPECT_EQ(sticky_error(gpu).value_or(GpuError(0, "")).code, cuda_error::illegal_address);
}

TEST(FaultSearch, FindsEveryPositionInFewLaunches) {
    for (int count = 1; count <= 70; ++count) {
        for (int guilty = 0; guilty < count; ++guilty) {
            int launches = 0;
            EXPECT_EQ(shortest_faulting_prefix(count, [&](int nodes) { return ++launches, nodes > guilty; }),
                      guilty + 1);
            EXPECT_LE(launches, 7);
        }
    }
}

TEST(KernelNames, AreShortenedToWhatTellsThemApart) {
    const std::map<std::string, std::string> names{
        {"void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
         "std::array<char*, 3ul> >(int, "
         "at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)",
         "vectorized_elementwise_kernel<CUDAFunctor_add>"},
        {"void at::native::elementwise_kernel<128, 2, "
         "at::native::gpu_kernel_impl_nocast<at::native::BinaryFunctor<float, float, "
         "float, at::native::binary_internal::MulFunctor<float> > "
         ">(at::TensorIteratorBase&)::{lambda(int)#1}>(int)",
         "elementwise_kernel<MulFunctor>"},
        {"void at::native::(anonymous namespace)::max_pool_forward_nchw<float, float>(int, float const*)",
         "max_pool_forward_nchw"},
        {"void "
         "cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64>(cutlass_80_tensorop_s1688gemm_64x64::Params)",
         "Kernel2<cutlass_80_tensorop_s1688gemm_64x64>"},
        {"std::enable_if<!(false), void>::type internal::gemvx::kernel<int, float>(Params<float>)", "kernel"},
        {"ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"},
        {"f", "f"},
        {"", ""}};
    for (const auto& [name, expected] : names) {
        EXPECT_EQ(short_kernel_name(demangled(name)), expected);
    }
    EXPECT_EQ(demangled("_ZN2at6native4stepIfEEvPT_"), "void at::native::step<float>(float*)");
    EXPECT_EQ(demangled("_Zbroken"), "_Zbroken");
}

}  // namespace
}  // namespace graphstep
