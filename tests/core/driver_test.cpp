#include "core/device/driver/driver.h"

#include <gtest/gtest.h>

#include <cstring>

namespace graphstep::device {
namespace {

int error_of(const std::function<void()>& action) {
    try {
        action();
        return 0;
    } catch (const GpuError& error) {
        return error.code;
    }
}

int error_on_other_thread(const std::function<void()>& action) {
    int code = 0;
    std::thread([&] { code = error_of(action); }).join();
    return code;
}

class VirtualDriver : public testing::Test {
protected:
    void order(Stream& first, Stream& second) {
        driver.record(event, first);
        driver.wait(second, event);
    }
    void append(Stream& stream, char letter) {
        driver.launch(stream, {{}, [this, letter] { ran += letter; }});
    }

    Driver driver{{.devices = 2, .bytes_per_device = 1 << 20}};
    Stream& origin = driver.new_stream();
    Stream& side = driver.new_stream();
    std::shared_ptr<Event> event = std::make_shared<Event>();
    std::string ran;
};

TEST_F(VirtualDriver, EachIllegalCallHasItsCodeAndBreaksTheCapture) {
    const std::map<int, std::function<void()>> mistakes{
        {cuda_error::capture_unsupported, [&] { driver.synchronize(origin); }},
        {cuda_error::capture_merge,
         [&] {
             driver.begin_capture(side, CaptureMode::relaxed);
             const int code = error_of([&] { order(origin, side); });
             error_of([&] { driver.end_capture(side); });
             fail(code);
         }},
        {cuda_error::capture_unmatched,
         [&] {
             order(origin, side);
             driver.end_capture(side);
         }},
        {cuda_error::capture_isolation, [&] { order(side, origin); }},
        {cuda_error::capture_implicit, [&] { order(origin, driver.legacy_stream(0)); }},
        {cuda_error::captured_event, [&] {
             driver.record(event, origin);
             driver.is_done(*event);
         }}};
    for (const auto& [code, mistake] : mistakes) {
        driver.begin_capture(origin, CaptureMode::global);
        EXPECT_EQ(error_of(mistake), code);
        EXPECT_EQ(error_of([&] { append(origin, 'x'); }), cuda_error::capture_invalidated) << code;
        EXPECT_EQ(error_of([&] { driver.end_capture(origin); }), cuda_error::capture_invalidated) << code;
    }
    driver.begin_capture(origin, CaptureMode::global);
    order(origin, side);
    append(side, 'x');
    EXPECT_EQ(error_of([&] { driver.end_capture(origin); }), cuda_error::capture_unjoined);
    EXPECT_EQ(ran, "");
}

TEST_F(VirtualDriver, TheModeSaysWhichThreadsMayAllocateAndEndTheCapture) {
    const auto allocate = [&] { driver.require_safe_call(); };
    const auto end = [&] { driver.end_capture(origin); };
    for (const auto& [mode, expected] : {std::pair(CaptureMode::global, std::array{900, 900, 908}),
                                         std::pair(CaptureMode::this_thread, std::array{0, 900, 908}),
                                         std::pair(CaptureMode::relaxed, std::array{0, 0, 0})}) {
        driver.begin_capture(origin, mode);
        EXPECT_EQ(error_on_other_thread([&] {
                      driver.exchange_thread_mode(CaptureMode::relaxed);
                      allocate();
                      driver.exchange_thread_mode(CaptureMode::global);
                  }),
                  0);
        EXPECT_EQ(
            (std::array{error_on_other_thread(allocate), error_of(allocate), error_on_other_thread(end)}),
            expected);
    }
}

TEST_F(VirtualDriver, AGraphRunsInEveryOrderThatItsEdgesAllowAndNoOther) {
    driver.begin_capture(origin, CaptureMode::global);
    append(origin, 'a');
    order(origin, side);
    append(side, 'b');
    append(origin, 'c');
    order(side, origin);
    append(origin, 'd');
    Executable executable = driver.instantiate(driver.end_capture(origin));
    std::set<std::string> orders;
    for (int launch = 0; launch < 30; ++launch) {
        driver.launch(executable, side);
        orders.insert(std::exchange(ran, ""));
    }
    EXPECT_EQ(orders, (std::set<std::string>{"abcd", "acbd"}));
}

TEST_F(VirtualDriver, AnEventOfAFinishedCaptureIsOfNoUseUntilItIsRecordedAgain) {
    driver.begin_capture(origin, CaptureMode::global);
    driver.record(event, origin);
    driver.end_capture(origin);
    EXPECT_EQ(error_of([&] { driver.synchronize(*event); }), cuda_error::invalid_value);
    EXPECT_EQ(error_of([&] { driver.wait(side, event); }), cuda_error::invalid_value);
    driver.record(event, origin);
    EXPECT_TRUE(driver.is_done(*event));
}

TEST_F(VirtualDriver, SleepsOnTwoBranchesOverlapAndAnExternalEventWaitsForThem) {
    constexpr std::int64_t hour_ns = 3'600'000'000'000;
    const auto done = std::make_shared<Event>();
    driver.begin_capture(origin, CaptureMode::global);
    order(origin, side);
    driver.launch(origin, {.sleep_ns = hour_ns});
    driver.launch(side, {.sleep_ns = 2 * hour_ns});
    order(side, origin);
    driver.record(done, origin, true);
    Executable graph = driver.instantiate(driver.end_capture(origin));
    driver.record(event, origin);
    driver.launch(graph, origin);
    EXPECT_EQ((done->reached_ns - event->reached_ns) / hour_ns, 2);
    EXPECT_FALSE(driver.is_done(origin));
}

TEST_F(VirtualDriver, MemoryRunsOutOnEachDeviceAlone) {
    void* const most = driver.memory.allocate(0, 700'000);
    EXPECT_EQ(error_of([&] { driver.memory.allocate(0, 700'000); }), cuda_error::out_of_memory);
    driver.memory.free(driver.memory.allocate(1, 700'000));
    driver.memory.free(most);
    EXPECT_EQ(driver.memory.available(0), 1 << 20);
    EXPECT_EQ(error_of([&] { driver.memory.free(most); }), cuda_error::invalid_value);
}

TEST_F(VirtualDriver, AGraphFaultsForGoodOnMemoryThatWasGivenBack) {
    const Bytes bytes(static_cast<std::byte*>(driver.memory.allocate(0, 64)), 64);
    driver.begin_capture(origin, CaptureMode::global);
    driver.launch(origin, {.run = [&] { std::memset(bytes.data(), 1, bytes.size()); }, .writes = {bytes}});
    Executable executable = driver.instantiate(driver.end_capture(origin));
    driver.launch(executable, origin);
    driver.synchronize(origin);
    driver.memory.free(bytes.data());
    driver.launch(executable, origin);
    EXPECT_EQ(error_of([&] { driver.synchronize(origin); }), cuda_error::illegal_address);
    EXPECT_EQ(error_of([&] { append(side, 'x'); }), cuda_error::illegal_address);
}

TEST_F(VirtualDriver, ThreadsCaptureAndLaunchSideBySide) {
    std::atomic<int> nodes_run = 0;
    {
        std::vector<std::jthread> threads(4);
        for (std::jthread& thread : threads) {
            thread = std::jthread([&] {
                Stream& stream = driver.new_stream();
                for (int round = 0; round < 100; ++round) {
                    driver.begin_capture(stream, CaptureMode::this_thread);
                    driver.launch(stream, {{}, [&] { ++nodes_run; }});
                    Executable executable = driver.instantiate(driver.end_capture(stream));
                    driver.launch(executable, stream);
                    driver.memory.free(driver.memory.allocate(0, 100));
                    driver.synchronize(stream);
                }
            });
        }
    }
    EXPECT_EQ(nodes_run, 400);
}

}  // namespace
}  // namespace graphstep::device
