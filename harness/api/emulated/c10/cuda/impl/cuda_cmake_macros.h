// A build of LibTorch with CUDA generates this header.
#pragma once
