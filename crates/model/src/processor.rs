//! What the model runs on.

use candle_core::Device;

/// The vector instructions that this processor has and the model uses.
pub fn vector_instructions() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    let all = [
        ("AVX2", is_x86_feature_detected!("avx2")),
        ("AVX-VNNI", is_x86_feature_detected!("avxvnni")),
        ("AVX-512 VNNI", is_x86_feature_detected!("avx512vnni")),
    ];
    #[cfg(target_arch = "aarch64")]
    let all = [
        ("NEON", std::arch::is_aarch64_feature_detected!("neon")),
        (
            "dot products",
            std::arch::is_aarch64_feature_detected!("dotprod"),
        ),
        ("i8mm", std::arch::is_aarch64_feature_detected!("i8mm")),
    ];
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let all: [(&str, bool); 0] = [];
    all.into_iter()
        .filter(|(_, is_here)| *is_here)
        .map(|(name, _)| name)
        .collect()
}

/// A GPU, if this build has candle's code for one and it is there.
pub(crate) fn device() -> Device {
    let gpu = [Device::cuda_if_available, Device::metal_if_available];
    gpu.iter()
        .flat_map(|open| open(0))
        .find(|it| !it.is_cpu())
        .unwrap_or(Device::Cpu)
}
