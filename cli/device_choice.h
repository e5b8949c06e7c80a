// Chooses between the GPU and the emulator.
#pragma once

#include <filesystem>
#include <string>

namespace fusecheck {

// Where the workers and the built-in targets are, relative to this program.
std::filesystem::path library_folder();

// "cuda" or "emulator". Throws an InputError if "cuda" is asked for and cannot be had.
std::string choose_device(const std::string& wanted);

}  // namespace fusecheck
