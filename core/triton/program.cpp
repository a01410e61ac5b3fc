#include "core/triton/program.h"

#include "core/trace/json.h"

namespace graphstep::triton {
namespace {

Region parse_region(const Json& blocks, int& count) {
    Region region;
    for (const Json& given : blocks) {
        Block& block = region.emplace_back(given.at("arguments").get<std::vector<ValueId>>());
        for (const Json& json : given.at("instructions")) {
            Instruction& instruction = block.instructions.emplace_back();
            instruction.index = count++;
            read_field(json, "name", instruction.name);
            read_field(json, "operands", instruction.operands);
            read_field(json, "results", instruction.results);
            read_field(json, "numbers", instruction.numbers);
            read_field(json, "text", instruction.text);
            read_field(json, "place", instruction.place);
            for (const Json& inner : json.value("regions", Json::array())) {
                instruction.regions.push_back(parse_region(inner, count));
            }
        }
    }
    return region;
}

}  // namespace

Program parse_program(std::string_view json) {
    const Json parsed = Json::parse(json);
    if (parsed.contains("unsupported")) {
        throw Unsupported(parsed.at("unsupported").get<std::string>());
    }
    Program program;
    for (const Json& value : parsed.at("values")) {
        ValueType& type = program.values.emplace_back(element_type(value.at("element").get<std::string>()),
                                                      element_type(value.value("pointee", "i8")),
                                                      value.at("shape").get<std::vector<std::int64_t>>());
        for (const std::int64_t length : type.shape) {
            type.size *= length;
        }
    }
    program.body = parse_region(parsed.at("body"), program.instruction_count);
    program.addresses = parse_region(parsed.value("addresses", Json::array()), program.instruction_count);
    read_field(parsed, "indexed_parameters", program.indexed_parameters);
    return program;
}

}  // namespace graphstep::triton
