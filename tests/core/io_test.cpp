#include <gtest/gtest.h>

#include <cmath>

#include "core/arrays/safetensors.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/log/capture_file.h"
#include "core/protocol/framing.h"
#include "core/report/markdown_report.h"
#include "core/trace/validate.h"
#include "tests/core/fixtures.h"
#include "tests/core/refusal.h"

namespace graphstep {
namespace {

class CaptureFile : public testing::Test {
protected:
    CaptureFile() {
        const Argument everything{Argument::List{{true},
                                                 {std::int64_t{-3}},
                                                 {2.0},
                                                 {-HUGE_VAL},
                                                 {std::complex(1.0, -2.0)},
                                                 {InternedString("a'\"\n")},
                                                 {Argument::Integers{1, 2}},
                                                 {TensorRef{0, true, true, true, true, 0.5}},
                                                 {WrappedNumber{std::int64_t{7}}},
                                                 {Named{Named::Kind::layout, "strided"}},
                                                 {GeneratorRef{}},
                                                 {ObjectRef{0, "Packed"}},
                                                 {}}};
        capture = CaptureBuilder().run().op("add", 3, everything, 4, "layer").op("relu", 4).capture;
        capture.findings.push_back({.rule = "host-sync",
                                    .message = "é",
                                    .stack = {{"/home/model.py", 3, "forward"}},
                                    .run = 0,
                                    .op = 1});
        capture.runs[0].objects = {""};
        capture.runs[0].events.push_back({HostEventKind::upload, "to()", 1, 0, 0, 0});
        capture.replay_checks.push_back(
            {0, {.outputs = {{.name = "output.0", .distances = {HUGE_VAL}, .magnitudes = {1}}}}});
        write_file(path, "");
    }

    TemporaryFolder folder;
    std::filesystem::path path = folder.path() / "a.gstep";
    Capture capture;
};

TEST_F(CaptureFile, KeepsEverything) {
    const std::string weights(9 << 20, 'w');
    LogWriter writer(path);
    const std::string key = writer.add_blob(weights);
    capture.runs[0].storages.edit(0).blob = key;
    write_capture(writer, capture);

    CaptureReader reader(path);
    EXPECT_TRUE(reader.read() == capture);
    std::string read(reader.log_with_blob(key).blob_size(key), '\0');
    reader.log_with_blob(key).read_blob(key, read);
    EXPECT_TRUE(read == weights);
}

TEST_F(CaptureFile, RefusesIdsThatPointNowhere) {
    capture.runs[0].ops.edit(1).reads = {99};
    LogWriter writer(path);
    write_capture(writer, capture, {});
    EXPECT_THROW(CaptureReader(path).read(), InputError);
}

TEST_F(CaptureFile, RefusesSizesAndTimesWhoseSumsWouldOverflow) {
    constexpr std::int64_t nearly_too_large = (std::int64_t{1} << 50) - 1;
    auto& run = capture.runs[0];
    while (run.ops.size() < 10'000) {
        run.add_op(run.ops.back(), {0, nearly_too_large});
    }
    EXPECT_EQ(refusal_of([&] { validate(capture); }), "the total of a run's times is out of range");
    while (run.storages.size() < 10'000) {
        run.storages.push_back({.bytes = nearly_too_large});
    }
    EXPECT_EQ(refusal_of([&] { validate(capture); }), "the total of a run's memory is out of range");
}

TEST_F(CaptureFile, NoticesAnEditedValueAndALaterFormat) {
    write_capture(path, capture);
    Database(path, Database::Access::write)
        .execute("UPDATE chunks SET bytes = bytes || 'x' WHERE number = 1");
    EXPECT_THROW(CaptureReader(path).read(), InputError);
    Database(path, Database::Access::write).execute("PRAGMA user_version = 99");
    EXPECT_THROW(CaptureReader{path}, InputError);
}

TEST_F(CaptureFile, ASummaryNeedsNoRows) {
    write_capture(path, capture);
    Database(path, Database::Access::write).execute("DELETE FROM chunks WHERE kind = 'rows'");
    const CaptureSummary summary = CaptureReader(path).read_summary();
    EXPECT_EQ(summary.capture.main().ops.size(), 2U);
    EXPECT_EQ(summary.statistics.operators, capture_statistics(capture, 0).operators);
    EXPECT_THROW(CaptureReader(path).read(), InputError);
}

TEST_F(CaptureFile, ACopyTakesTheTensorsFromTheLogBesideIt) {
    const std::filesystem::path log = folder.path() / (capture.tensor_log = "process-1.gslog");
    const std::filesystem::path copy = folder.path() / "copy.gstep";
    write_file(log, "");
    std::string key;
    {
        LogWriter writer(log);
        capture.runs[0].storages.edit(0).blob = key = writer.add_blob("sixteen bytes...");
        writer.add_chunk(ChunkKind::events, {});
        writer.commit();
    }
    write_capture(path, capture);
    copy_capture(path, copy, true);
    std::filesystem::remove(log);

    CaptureReader reader(copy);
    EXPECT_EQ(reader.read().tensor_log, "");
    EXPECT_EQ(reader.log_with_blob(key).blob_size(key), 16);
    EXPECT_NE(refusal_of([&] { copy_capture(path, copy, true); }).find("process-1.gslog, which is missing"),
              std::string::npos);
}

TEST_F(CaptureFile, AnAbandonedWriteLeavesTheOldFile) {
    write_file(path, "old");
    StagedFile(path).append("new");
    EXPECT_EQ(read_file(path), "old");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Safetensors, EveryCutOfAFileIsRefused) {
    std::ostringstream stream;
    write_safetensors(stream, {{"a", "int16", {2}, "1234"}, {"b", "float32", {}, "5678"}});
    const std::string bytes = stream.str();
    ASSERT_EQ(parse_safetensors(bytes).at(0).bytes, "1234");
    for (std::size_t length = 0; length < bytes.size(); ++length) {
        EXPECT_THROW(parse_safetensors(std::string_view(bytes).substr(0, length)), InputError) << length;
    }
}

TEST(Framing, MessagesSurviveABannerAndArrivingByteByByte) {
    const std::string stream =
        "Welcome\n" + encode({{{"id", 1}}, std::string("\0\x89GSP", 5)}) + encode({{{"id", 2}}});
    MessageDecoder decoder;
    std::vector<Message> messages;
    for (const char byte : stream) {
        decoder.feed({&byte, 1});
        if (std::optional<Message> message = decoder.next()) {
            messages.push_back(std::move(*message));
        }
    }
    ASSERT_EQ(messages.size(), 2U);
    EXPECT_EQ(messages[0].payload, std::string("\0\x89GSP", 5));
    EXPECT_EQ(messages[1].body.at("id"), 2);
}

TEST(Markdown, KeepsTheUsersTextAsText) {
    Capture capture;
    capture.sources["m.py"][1] = "x = '```'";
    const std::string text = finding_markdown(
        capture, {.rule = "exception", .message = "<img> [a](b)\n# c", .stack = {{"m.py", 1, "f"}}});
    EXPECT_NE(text.find("````python\nx = '```'\n````"), std::string::npos);
    EXPECT_NE(text.find(R"(\<img\> \[a\](b) \# c)"), std::string::npos);
}

}  // namespace
}  // namespace graphstep
