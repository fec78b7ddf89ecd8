#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stoker {

/// For each keypoint, the number of the one whose name differs only in its side, as "right_eye",
/// "R_Eye" and "eyeRight" do from "left_eye", "L_Eye" and "eyeLeft". Without one, its own number.
std::vector<std::int64_t> twins_of_keypoints(const std::vector<std::string>& names);

/// Whether the names show that no keypoint has a side. Mere numbers show nothing.
bool are_without_sides(const std::vector<std::string>& names);

}  // namespace stoker
